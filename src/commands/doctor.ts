import {Flags} from '@oclif/core'

import {MusterCommand} from '../cli/base/muster-command.js'
import {EXIT_BY_STATUS} from '../cli/failure.js'
import {clusterFlags, outputFlags, tableFlags} from '../cli/flags/flags.js'
import {diagnose} from '../runtime/doctor/doctor.js'
import {formatDiagnosis} from '../ui/format-diagnosis.js'

export default class Doctor extends MusterCommand {
  static override summary = 'Find out why members cannot see each other.'
  static override description = `Shows the interface, key and config in use, then tests multicast, UDP, TCP and the MTU in each direction, between this host and every member and among the members. It also compares keys, buffers, clocks and versions. Each finding comes with a remedy.

Exits 0 with no finding, 1 with warnings, 2 with errors, and 3 if no member could be examined.`
  static override examples = [
    '<%= config.bin %> doctor --interface eth0',
    {
      description: 'Include a host that the others cannot see:',
      command: '<%= config.bin %> doctor --interface eth0 --peer web-3',
    },
    {
      description: 'Test two members against each other:',
      command: '<%= config.bin %> doctor --member web-1 --member db-7',
    },
  ]
  static override flags = {
    member: Flags.string({
      multiple: true,
      multipleNonGreedy: true,
      helpValue: 'NAME',
      summary: 'Examine only these members.',
    }),
    ...clusterFlags,
    ...outputFlags,
    ...tableFlags,
  }
  protected override readonly notFromConfig = ['member']

  async run(): Promise<void> {
    const {flags} = await this.parse(Doctor)
    if (process.stderr.isTTY) this.print('stderr', 'Testing each path, which takes a few seconds…')
    const diagnosis = await diagnose({...this.clusterOptions(flags), members: flags.member})
    const local = {...diagnosis.local, configFile: flags.config ?? null}
    this.respond({...diagnosis, local}, formatDiagnosis, EXIT_BY_STATUS[diagnosis.status])
  }
}
