import * as v from 'valibot'

import {LIMITS} from '../limits.js'
import {isName} from '../names.js'
import {isAddress} from './address.js'
import {FIRST_LEVEL} from './levels.js'

/** 128 random bits as 32 hex digits, drawn anew at each start. */
export type Instance = string
export type Role = 'broker' | 'subscriber' | 'agent'

export const instance = v.pipe(v.string(), v.regex(/^[\da-f]{32}$/))
export const name = v.pipe(v.string(), v.maxLength(LIMITS.nameBytes), v.check(isName))
export const topic = v.pipe(v.string(), v.maxLength(LIMITS.topicBytes), v.check(isName))
export const address = v.pipe(v.string(), v.check(isAddress))
export const role = v.picklist(['broker', 'subscriber', 'agent'])
export const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0))
/** The sender's level. */
export const level = v.optional(count, FIRST_LEVEL)
export const version = v.pipe(v.string(), v.maxLength(64))
export const millis = v.pipe(v.number(), v.finite(), v.minValue(0))
export const bytes = v.instance(Uint8Array)
export const failure = v.object({code: v.string(), message: v.string(), suggestions: list(v.string())})

export function list<Item extends v.GenericSchema>(
  item: Item,
): v.GenericSchema<unknown, readonly v.InferOutput<Item>[]> {
  return v.array(item)
}
