import type {HostFacts} from '../core/doctor/service.js'
import {PROFILES} from '../core/membership/timing.js'
import type {Endpoint} from '../core/node/endpoint.js'
import type {Leaver} from '../core/node/lifecycle.js'
import type {AgentSettings} from '../core/roles/agent.js'
import {type AssembledMember, attachMember, type MemberAssembly} from '../core/roles/member.js'
import {LEVEL} from '../core/wire/levels.js'
import type {Start} from './process.js'

/** Assembles a member as the program does, with an agent's settings where none are given. */
export function simulatedMember<Parts extends Leaver>(
  {endpoint, now, lifecycle, injectedRestart}: Start,
  given: Partial<AgentSettings>,
  attach: MemberAssembly<Parts>['attach'],
): AssembledMember<Parts> {
  const {role = 'agent', nameIsDefault = false, tags = {}, topics = [], allowInject = false} = given
  const timing = given.timing ?? PROFILES.lan
  const settings = {...given, role, nameIsDefault, tags, topics, allowInject, timing, injectedRestart}
  return attachMember(endpoint, now, {settings, lifecycle, facts: simulatedFacts(endpoint), attach})
}

function simulatedFacts(endpoint: Endpoint): HostFacts {
  return {
    fragmentations: () => 0,
    hostInfo: () => ({
      name: endpoint.name,
      version: 'simulated',
      level: LEVEL,
      interface: endpoint.network.adapters[0]!.name,
      multicast: endpoint.clusterConfig.multicast ?? null,
      keys: endpoint.environment.keyring.fingerprints(),
      mtu: 1500,
      receiveBufferBytes: 2 ** 30,
      overflows: 0,
      whyNoOffload: 'it is simulated',
    }),
  }
}
