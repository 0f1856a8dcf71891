import {Command, Flags} from '@oclif/core'

export default class Empty extends Command {
  static flags = {stay: Flags.boolean({summary: 'Idle until stdin ends, so that its memory can be read.'})}

  async run() {
    const {flags} = await this.parse(Empty)
    if (flags.stay) process.stdin.resume()
  }
}
