// A default name that a live member holds gets a number. The result must never be a name that another host has, or had,
// or could have by default, since it would then stand in for that host in every list and receipt.
import {LIMITS} from '../../limits.js'
import {hostOf} from '../../wire/address.js'
import type {MemberEntry} from '../../wire/messages/ring-fields.js'
import {isPresent} from '../view/view.js'
import type {ViewBuilder} from '../view/view-builder.js'

/** No host name holds this. */
const MARK = '~'

const hostOfEntry = ({adapters}: MemberEntry): string => hostOf(adapters[0]!.address)

/** `HOST/TOPIC-2` still names its host, whereas `HOST-2` may be another one. */
const namesItsHost = (stem: string): boolean => stem.includes('/')

/** The numbered name that this address had before, if any, since that makes it a restart; else the first one free. */
export function freeName(builder: ViewBuilder, stem: string, newcomer: MemberEntry): string | null {
  const isBeside = (entry: MemberEntry | undefined): boolean =>
    entry !== undefined && hostOfEntry(entry) === hostOfEntry(newcomer)
  const prefix = stem + (namesItsHost(stem) && isBeside(builder.get(stem)) ? '-' : MARK)
  const isNumbered = (name: string): boolean => name.startsWith(prefix) && /^\d+$/.test(name.slice(prefix.length))
  const former = builder.entries.find(
    (entry) =>
      isPresent(entry) && isNumbered(entry.name) && entry.adapters[0]!.address === newcomer.adapters[0]!.address,
  )
  if (former && former.name !== newcomer.name) return former.name

  // A departed member's name passes only to its own host.
  const isTaken = (entry: MemberEntry | undefined): boolean =>
    entry !== undefined && !(isBeside(entry) && !isPresent(entry))
  let number = 2
  while (isTaken(builder.get(prefix + number))) number++
  const name = prefix + number
  return Buffer.byteLength(name) <= LIMITS.nameBytes ? name : null
}

/**
 * The name to take when the leader offers one. A leader of release 0.1.0 offers `HOST-2`, and offers it again if the
 * marked name turns out to be held, so the newcomer counts on by itself.
 */
export function nameToTake(stem: string, refused: string, offered: string): string {
  if (namesItsHost(stem) || !offered.startsWith(`${stem}-`)) return offered
  const refusedNumber = refused === stem ? 1 : Number(refused.slice(stem.length + 1))
  return stem + MARK + (refusedNumber + 1)
}

/** Whether the name was numbered because this host may be a clone of another. */
export function isMarked(stem: string, name: string): boolean {
  return name.startsWith(stem + MARK)
}
