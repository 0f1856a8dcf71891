import type {MusterError} from '../../core/errors.js'
import {attachBroker, type Broker} from '../../core/roles/broker.js'
import type {SettingsStore} from '../../core/topics/broker/settings-replicator.js'
import type {Setting} from '../../core/wire/messages/topic-admin.js'
import {defaultStateDir} from '../fs/paths.js'
import {readStateFolder, stateFolder, statePath, writeStateFile} from '../fs/state-file.js'
import {type Member, type MemberOptions, runMember, type RunningMember} from '../member.js'

export async function runBroker(options: MemberOptions): Promise<RunningMember<Broker>> {
  const folder = stateFolder(options.stateDir ?? defaultStateDir(), options.cluster ?? 'default')
  // Outlives an injected restart, as the file does.
  let stored: readonly Setting[] = await readStateFolder(folder)
  return runMember(options, {
    role: 'broker',
    nameSuffix: 'broker',
    summaries: (broker, now) => broker.summaries(now),
    attach({host, endpoint, now, membership}) {
      const store: SettingsStore = {
        initial: stored,
        save: (settings, done) =>
          void writeStateFile(statePath(folder, endpoint.name), settings).then(
            () => {
              stored = settings
              host.act((at) => done(at))
            },
            (error: MusterError) => host.act((at) => done(at, error.toJSON())),
          ),
      }
      return attachBroker(endpoint, now, membership, {store})
    },
  })
}

/** Starts a broker, which stands by if the cluster already has one. */
export function startBroker(options: MemberOptions = {}): Promise<Member> {
  return runBroker(options)
}
