import type {Role} from '../wire/fields.js'

const RECORDS_LEVEL = 2

/** Every host keeps the records, and so does every broker that is new enough to know of them. */
export function keepsRecords({role, level = 1, host}: {role: Role; level?: number; host?: unknown}): boolean {
  return host !== undefined || (role === 'broker' && level >= RECORDS_LEVEL)
}
