import {rmSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'

import {expect, test} from 'vitest'

import {newCluster, until} from '../support/cluster.js'
import {writeWebHost} from '../support/nginx.js'

async function webHosts(count) {
  const cluster = newCluster()
  const hosts = Array.from({length: count}, (_, index) => {
    const host = index + 1
    const files = writeWebHost(join(cluster.dir, `web-${host}`), '[topic.config]\nsave-to = "incoming"')
    const startNginx = () => cluster.spawn(files.nginx[0], files.nginx.slice(1), {host})
    const serve = () => cluster.member(['serve', '--name', `web-${host}`, '--config', files.config], {host})
    return {...files, startNginx, serve, nginx: startNginx()}
  })
  await Promise.all(hosts.map(async (host) => (host.daemon = await host.serve())))
  const run = (line) => cluster.run([...line.split(' '), '--json'], {host: 12})
  const well = async () => expect((await run(`status --to web-[1-${count}] --wait 40s`)).json.status).toBe('ok')
  await well()
  return {cluster, hosts, run, well}
}

test('status names a real nginx that is frozen, serves 500, is killed, or keeps crashing', async () => {
  const {hosts, run, well} = await webHosts(2)
  const [witness, web] = hosts
  const failsWith = (output) =>
    until(async () => {
      const {code, json} = await run('status')
      expect({code, reasons: json.reasons}).toEqual({code: 1, reasons: ['nginx failing on web-2']})
      expect(json.hosts[1].services[0].output).toMatch(output)
    })
  web.nginx.signal('SIGSTOP')
  await failsWith(/is stopped/)
  web.nginx.signal('SIGCONT')
  await well()
  writeFileSync(web.broken, '')
  await failsWith(/^HTTP 500/)
  rmSync(web.broken)
  await web.nginx.kill()
  await until(() => witness.daemon.records({type: 'service-failed'}).length === 2)
  for (let restart = 1; restart <= 3; restart++) {
    await web.nginx.kill()
    web.nginx = web.startNginx()
    await until(() => witness.daemon.records({type: 'service-restarted', service: 'nginx'}).length === restart)
  }
  await failsWith(/^crash loop/)
})

test('the inventory outlasts a clean stop and a power cut, and a broker serves its own subscriber', async () => {
  const {cluster, hosts, run} = await webHosts(3)
  const file = cluster.write('app.conf', 'x'.repeat(300_000))
  const publish = async () => (await run(`publish config --file ${file}`)).json
  expect(await publish()).toMatchObject({status: 'complete', delivered: ['web-1', 'web-2', 'web-3']})

  expect(await hosts[2].daemon.kill('SIGTERM')).toBe(0)
  expect(await publish()).toMatchObject({status: 'partial', missing: [{name: 'web-3', reason: 'absent'}]})
  expect((await run('drain web-3 --for 1h')).code).toBe(0)
  expect(await publish()).toMatchObject({status: 'complete', skipped: [{name: 'web-3', reason: 'drained'}]})
  expect((await run('undrain web-*')).json.changed).toEqual(['web-3'])

  await Promise.all(hosts.map(({daemon}) => daemon.kill()))
  await hosts[0].serve()
  await run('status --to web-1 --wait 20s')
  const {code, json} = await run('status')
  expect({code, reasons: json.reasons}).toEqual({code: 1, reasons: ['web-2 and web-3 down']})
  expect((await run('retire web-[2-3]')).code).toBe(0)
  expect((await run('status')).json).toMatchObject({status: 'ok', hosts: [{name: 'web-1'}]})
})
