import {defineConfig} from 'vitest/config'

const project = (name, test) => ({test: {name, testTimeout: 120_000, hookTimeout: 60_000, ...test}})

export default defineConfig({
  test: {
    projects: [
      project('engines', {include: ['test/**/*.test.{ts,tsx}'], exclude: ['test/cli', 'test/network']}),
      // Real members keep real time, so these do not share the processor with the simulator's long runs.
      project('cli', {include: ['test/cli/**/*.test.ts'], sequence: {groupOrder: 1}}),
      project('network', {include: ['test/network/**/*.test.ts'], fileParallelism: false, sequence: {groupOrder: 2}}),
    ],
  },
})
