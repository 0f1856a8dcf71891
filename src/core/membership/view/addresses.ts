// A run may change its addresses. It says so in its metadata, whose editions put the changes in order.
import type {Adapter} from '../../io.js'
import type {MemberEntry, MemberMeta} from '../../wire/messages/ring-fields.js'

export function withMeta(entry: MemberEntry, bulletin: MemberMeta): MemberEntry {
  return {...entry, bulletin, adapters: bulletin.adapters ?? entry.adapters}
}

export function sameAddresses(a: readonly Adapter[], b: readonly Adapter[]): boolean {
  return a === b || (a.length === b.length && a.every(({address}, index) => address === b[index]!.address))
}
