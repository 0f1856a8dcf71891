import {execFileSync} from 'node:child_process'
import {randomBytes} from 'node:crypto'

import {expect, onTestFinished, test} from 'vitest'

import {firewall, hostAddress, newCluster, onHost} from '../support/cluster.js'

const MULTICAST = 'ip daddr 224.0.0.0/4 drop'

/** Members a, b and c on hosts 1 to 3. The doctor runs on host 4. */
async function threeHosts() {
  const cluster = newCluster()
  await Promise.all(['a', 'b', 'c'].map((name, index) => cluster.member(['agent', '--name', name], {host: index + 1})))
  expect((await cluster.run(['members', '--min', '3', '--wait', '20s'], {host: 4})).code).toBe(0)
  const doctor = async (...flags) => {
    const {code, json} = await cluster.run(['doctor', '--json', ...flags], {host: 4})
    return {code, ...json, said: json.findings.map(({code, message}) => `${code}: ${message}`)}
  }
  return {cluster, doctor}
}

test('a healthy cluster has no finding, and every direction was tested', async () => {
  const {doctor} = await threeHosts()
  const {code, said, members} = await doctor()
  const ok = {to: 'ok', from: 'ok'}
  expect({code, said}).toEqual({code: 0, said: []})
  expect(members).toMatchObject(['a', 'b', 'c'].map((name) => ({name, multicast: ok, udp: ok, tcp: ok, pathMtu: 1500})))
})

test('multicast blocked at one host, then at all', async () => {
  const {doctor} = await threeHosts()
  firewall(3, 'input', MULTICAST)
  expect(await doctor()).toMatchObject({
    code: 1,
    said: ['MULTICAST_BLOCKED: Multicast is blocked from this host, a and b to c.'],
  })
  for (const host of [1, 2, 4]) firewall(host, 'input', MULTICAST)
  expect(await doctor()).toMatchObject({code: 3, findings: [{code: 'NO_MEMBERS'}]})
  const {said, findings} = await doctor('--peer', hostAddress(1))
  expect(said).toEqual(['MULTICAST_BLOCKED: Multicast is blocked between all hosts.'])
  expect(findings[0].suggestions.join()).toMatch(/querier.*--peer/)
})

test('UDP blocked one way', async () => {
  const {doctor} = await threeHosts()
  firewall(2, 'input', `ip saddr ${hostAddress(1)} udp dport 7421 drop`)
  expect(await doctor()).toMatchObject({
    code: 2,
    said: ['UDP_BLOCKED: UDP is blocked from a to b; the other direction works.'],
    members: [{udp: {to: 'ok', from: 'partial'}}, {udp: {to: 'partial', from: 'ok'}}, {udp: {to: 'ok', from: 'ok'}}],
  })
})

test('a stateful firewall that lets UDP in only as replies', async () => {
  const {doctor} = await threeHosts()
  firewall(2, 'input', 'udp dport 7421 ct state new drop')
  expect((await doctor()).said).toContainEqual(expect.stringMatching(/^UDP_BLOCKED: .* from this host.* to b/))
})

test.each(['drop', 'reject with tcp reset'])('TCP blocked by %s', async (verdict) => {
  const {doctor} = await threeHosts()
  firewall(3, 'input', `tcp dport 7421 ${verdict}`)
  const {code, said, findings} = await doctor()
  expect({code, said}).toEqual({code: 2, said: ['TCP_BLOCKED: TCP is blocked from this host, a and b to c.']})
  expect(findings[0].suggestions[0]).toContain('TCP port 7421')
})

test('a link that silently drops large packets', async () => {
  const {doctor} = await threeHosts()
  const setMtu = (mtu) => void execFileSync('ip', ['link', 'set', 'v3', 'mtu', mtu])
  onTestFinished(() => setMtu('1500'))
  setMtu('1400')
  const {code, findings, members} = await doctor()
  expect(code).toBe(2)
  expect(new Set(findings.map(({code}) => code))).toEqual(new Set(['PATH_MTU']))
  expect(findings[0].suggestions[0]).toContain('--mtu 1400')
  expect(members[2].pathMtu).toBe(1400)
})

test('a narrow route, over which large packets arrive in fragments', async () => {
  const {doctor} = await threeHosts()
  const route = [hostAddress(2), 'dev', 'eth0', 'mtu', '1300']
  onHost(1, 'ip', 'route', 'add', ...route)
  onTestFinished(() => void onHost(1, 'ip', 'route', 'delete', ...route))
  expect((await doctor()).said).toEqual([
    'PATH_MTU: The path MTU from a to b is too small: packets of 1500 bytes are lost or split up, while 1300 bytes pass.',
  ])
})

test('a wrong key, at a member and at the doctor', async () => {
  const {cluster, doctor} = await threeHosts()
  const wrong = ['--key-file', cluster.write('other-key', randomBytes(32).toString('base64'))]
  const stranger = await cluster.member(['agent', '--name', 'e', ...wrong], {host: 5})
  expect(await doctor()).toMatchObject({code: 2, said: [expect.stringContaining(`Wrong key: ${hostAddress(5)}:7421`)]})
  await stranger.kill()
  const {code, findings} = await doctor(...wrong)
  expect(code).toBe(3)
  expect(findings.map(({code}) => code)).toEqual(['WRONG_KEY', 'WRONG_KEY', 'WRONG_KEY'])
})

test('a host that never found the others', async () => {
  const {cluster, doctor} = await threeHosts()
  for (const hook of ['input', 'output']) firewall(5, hook, MULTICAST)
  await cluster.member(['agent', '--name', 'e'], {host: 5})
  const {findings} = await doctor('--peer', hostAddress(5))
  expect(new Set(findings.map(({code}) => code))).toEqual(new Set(['SPLIT', 'MULTICAST_BLOCKED']))
})
