import {MusterCommand} from '../cli/base/muster-command.js'
import {clusterFlags, jsonFlag} from '../cli/flags/flags.js'
import {generateKey} from '../runtime/fs/key-file.js'

export default class Keygen extends MusterCommand {
  static override summary = 'Print a new cluster key.'
  static override description =
    'Every host of a cluster needs the same key file. It holds one key a line: the first sends, and all are accepted.'
  static override examples = [
    'mkdir -p ~/.config/muster && (umask 077; <%= config.bin %> keygen > ~/.config/muster/key)',
  ]
  static override flags = {...clusterFlags, ...jsonFlag}

  async run(): Promise<void> {
    await this.parse(Keygen)
    this.respond({key: generateKey()}, ({key}) => key)
  }
}
