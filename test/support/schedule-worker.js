// Answers the jobs of schedules.ts: runs one seed of a bundled schedule or, given no seed, describes the schedule.
import {inspect} from 'node:util'

async function answer({url, seed}) {
  const {run, seeds, rarePaths} = await import(url)
  if (typeof run !== 'function' || !(seeds >= 1)) throw new Error('A schedule must export `run(seed)` and `seeds`.')
  if (seed === undefined) return {seeds, rarePaths}
  const reached = await run(seed)
  return rarePaths ? {reached} : {}
}

process.on('message', async (job) => {
  process.send(await answer(job).catch((error) => ({problem: inspect(error, {depth: 5})})))
})
