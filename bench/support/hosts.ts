// Lab hosts that run `serve` beside a real nginx.
import {writeWebHost} from '../../test/support/nginx.js'
import {type Lab, range} from './lab.js'
import type {Program} from './program.js'

export interface WebHost extends ReturnType<typeof writeWebHost> {
  readonly name: string
  readonly daemon: Program
  server: Program
}

export async function startWebHosts(lab: Lab, count: number, extraConfig = ''): Promise<WebHost[]> {
  const hosts = range(1, count).map((host) => {
    const files = writeWebHost(lab.path(host), extraConfig)
    const name = `h${host}`
    const daemon = lab.muster(host, ['serve', '--json', '--name', name, '--config', files.config])
    return {...files, name, daemon, server: lab.start(host, files.nginx)}
  })
  await lab.muster(1, ['status', '--to', `h[1-${count}]`, '--wait', '60s']).finish()
  return hosts
}
