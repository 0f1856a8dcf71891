import {existsSync} from 'node:fs'

import type {Lab} from './lab.js'
import {Program, until} from './program.js'

export const DELAY_TOOLS = {vde_switch: 'vde-switch', wirefilter: 'vde-wirefilter'}

/**
 * Delays each frame to and from the host, by a time of its own, so that jitter reorders them. The host's cable is
 * led through wirefilter, which needs no netem in the kernel. Its programs outlast `lab.clear`.
 */
export async function delayLink(lab: Lab, host: number, delayMs: number, jitterMs: number): Promise<void> {
  const [bridge, near, far, hub] = [`delay${host}`, `near${host}`, `far${host}`, lab.path(host, 'hub')]
  const steps = [
    `link add ${bridge} up type bridge mcast_snooping 0`,
    `tuntap add ${near} mode tap`,
    `tuntap add ${far} mode tap`,
    `link set v${host} master ${bridge}`,
    `link set ${near} master ${bridge} up`,
    `link set ${far} master br0 up`,
  ]
  for (const step of steps) lab.exec(0, 'ip', ...step.split(' '))
  new Program(['vde_switch', '--hub', '--tap', near, '--sock', hub], {})
  await until('vde_switch', () => existsSync(`${hub}/ctl`))
  const delay = jitterMs > 0 ? ['-d', `${delayMs}+${jitterMs}`, '-N'] : ['-d', String(delayMs)]
  new Program(['wirefilter', '-v', `${hub}:tap://${far}`, ...delay], {})
  const forwards = (port: string): boolean => lab.exec(0, 'bridge', 'link', 'show', 'dev', port).includes('forwarding')
  await until('wirefilter', () => forwards(near) && forwards(far))
}
