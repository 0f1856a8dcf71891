import * as v from 'valibot'

import * as field from '../fields.js'
import {defineControl, defineRequest} from '../message.js'

/** Ends any stream with the reason why. */
export const REFUSED = defineControl(1, 'REFUSED', field.failure)

/** A client looks for somebody to ask. In a group only the leader and brokers answer, unless `anybody` is set. */
export const LOCATE = defineControl(2, 'LOCATE', v.object({nonce: field.count, anybody: v.boolean()}))

const location = {name: field.name, broker: v.nullable(field.address)}
export const LOCATED = defineControl(3, 'LOCATED', v.object({nonce: field.count, ...location}))

/** LOCATE for a peer that UDP does not reach. */
export const INTRODUCE = defineRequest(4, 'INTRODUCE', v.object({}), v.object(location))
