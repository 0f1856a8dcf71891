import {availableParallelism} from 'node:os'

import {defineConfig} from 'vitest/config'

// Node parses these certificates as it starts, which is a third of a short command's work. No test needs them.
delete process.env.NODE_EXTRA_CA_CERTS

const cores = availableParallelism()
const common = {
  testTimeout: 120_000,
  hookTimeout: 60_000,
  experimental: {fsModuleCache: true},
  tags: [
    {name: 'slow', description: 'Takes about a second or more. `npm run test:quick` leaves it out.'},
    {name: 'long', description: 'Takes about ten seconds or more. Only `npm run test:long` runs it.', timeout: 600_000},
  ],
}
const project = (name, test) => ({test: {name, ...common, ...test}})

export default defineConfig({
  test: {
    projects: [
      project('engines', {
        include: ['test/**/*.test.{ts,tsx}'],
        exclude: ['test/cli', 'test/network'],
        maxWorkers: cores,
      }),
      // Real members keep real time, so they run after the simulator, not beside it. They wait about half of the time.
      project('cli', {include: ['test/cli/**/*.test.ts'], maxWorkers: 2 * cores, sequence: {groupOrder: 1}}),
      // A file changes its lab's links and firewalls, so files share a lab only in turn.
      project('network', {include: ['test/network/**/*.test.ts'], fileParallelism: false, sequence: {groupOrder: 2}}),
    ],
  },
})
