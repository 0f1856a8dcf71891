import {MusterError} from './errors.js'
import {checkLimit, LIMITS} from './limits.js'

// Names stand in tables, in comma-separated lists and in list files, where # starts a comment and @ names a file.
const NAME = /^[^\s\p{C},#@][^\s\p{C},]*$/u

export function isName(text: string): boolean {
  return NAME.test(text)
}

/** Checks the name of a member, cluster, topic or service, and returns it. */
export function checkName(kind: 'name' | 'cluster' | 'topic' | 'service', text: string): string {
  const limit = kind === 'topic' ? 'topicBytes' : 'nameBytes'
  checkLimit(limit, Buffer.byteLength(text), `The ${kind}'s length in bytes`, `Choose a shorter ${kind}.`)
  if (isName(text)) return text
  throw new MusterError('BAD_NAME', `${JSON.stringify(text)} is not a valid ${kind}.`, [
    `Use 1 to ${LIMITS[limit]} bytes with no space, comma or control character, not starting with # or @.`,
  ])
}

export function checkTags(tags: Readonly<Record<string, string>>): void {
  const entries = Object.entries(tags)
  checkLimit('tags', entries.length, 'The number of tags', 'Use fewer tags.')
  for (const [key, value] of entries) {
    checkLimit('tagKeyBytes', Buffer.byteLength(key), "A tag key's length in bytes", 'Choose a shorter key.')
    checkLimit('tagValueBytes', Buffer.byteLength(value), `The length of tag ${key} in bytes`, 'Shorten the value.')
    // The codec drops keys that would shadow Object's own, so they are refused here rather than lost there.
    if (!isName(key) || ['__proto__', 'prototype', 'constructor'].includes(key)) {
      throw new MusterError('BAD_TAG', `${JSON.stringify(key)} is not a valid tag key.`, [
        'Write a tag like zone=eu-1.',
      ])
    }
  }
}

/** Orders by code unit, so that output is the same in every locale. */
export function byName(a: {readonly name: string}, b: {readonly name: string}): number {
  return a.name < b.name ? -1 : Number(a.name > b.name)
}
