import {MusterError} from '../core/errors.js'
import {withClient} from '../runtime/client.js'
import {ClusterFeed, type FeedOptions} from '../runtime/dashboard/cluster-feed.js'
import type {Actions, Outcome} from '../runtime/dashboard/snapshot.js'
import {injectRestart} from '../runtime/operations/inject-restart.js'
import {probe} from '../runtime/operations/probe.js'
import {probeMember} from '../runtime/operations/probe-member.js'
import type {ClusterOptions} from '../runtime/setup.js'
import {formatDuration} from '../ui/text.js'

export function hasTerminal(): boolean {
  return Boolean(process.stdout.isTTY && process.stdin.isTTY) && process.env.TERM !== 'dumb'
}

/** Aborts at the signals that would otherwise end the process before it has tidied up. */
export function untilInterrupted(): AbortSignal {
  const interrupted = new AbortController()
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupted.abort(name))
  return interrupted.signal
}

function actionsOn(options: ClusterOptions): Actions {
  const explain = (error: unknown): Outcome => {
    if (!(error instanceof MusterError) && !options.signal?.aborted) throw error
    return {good: false, text: (error as Error).message}
  }
  return {
    probeTopic: (topic) =>
      probe({...options, topic}).then(
        ({status, responders, quorum, elapsedMs}) => ({
          good: status === 'ok',
          text: `${topic}: ${responders.length} answered in ${formatDuration(elapsedMs)}, quorum ${quorum}`,
        }),
        explain,
      ),
    probeMember: (member) =>
      probeMember({...options, member}).then(
        ({status, rttMs}) => ({
          good: status === 'ok',
          text: rttMs === null ? `${member} does not answer` : `${member} answered in ${formatDuration(rttMs)}`,
        }),
        explain,
      ),
    restart: (member) =>
      injectRestart({...options, member}).then(
        ({detected, detectedBy, detectMs}) => ({
          good: detected,
          text: detected
            ? `${member} restarted: caught by ${detectedBy} in ${formatDuration(detectMs ?? 0)}`
            : `${member} restarted, and the others did not report it`,
        }),
        explain,
      ),
  }
}

/** Shows the dashboard on this terminal until the user quits or `interrupted` aborts. */
export async function runDashboard(given: FeedOptions, interrupted: AbortSignal): Promise<void> {
  // React's development build keeps a record of every render.
  process.env.NODE_ENV = 'production'
  const {showDashboard} = await import('../ui/dashboard/app.js')
  const over = new AbortController()
  const signal = AbortSignal.any([interrupted, over.signal])
  // A warning would be written across the screen. What it warns of shows as stale data.
  const options = {...given, onWarning: undefined}
  await withClient(given, async (client) => {
    const feed = new ClusterFeed(client, options)
    const end = (): void => {
      over.abort()
      client.stop()
    }
    const showing = showDashboard(feed, actionsOn({...options, signal}), process, signal).finally(end)
    await Promise.all([showing, feed.follow(signal).finally(end)]).finally(() => showing)
  })
}
