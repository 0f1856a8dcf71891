import {MusterError} from '../../core/errors.js'

/** Turns a failure to get an answer into a value, for a caller that asks many and can do without some. */
export function orFailure<T>(answer: Promise<T>): Promise<T | MusterError> {
  return answer.catch((error: unknown) => {
    if (error instanceof MusterError && error.code !== 'CLOSED') return error
    throw error
  })
}
