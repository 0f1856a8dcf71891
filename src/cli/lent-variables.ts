// oclif looks up HOME and SHELL in the passwd file if they are unset, and throws for a uid that has no entry there.
import {userInfo} from 'node:os'

const STAND_INS = {HOME: '/nonexistent', SHELL: '/bin/sh'}
const lent: string[] = []

export function lendVariables(): void {
  const unset = Object.entries(STAND_INS).filter(([name]) => process.env[name] === undefined)
  if (unset.length === 0 || hasPasswdEntry()) return
  for (const [name, value] of unset) {
    process.env[name] = value
    lent.push(name)
  }
}

/** Once oclif has loaded, so that neither muster nor what it runs sees them. */
export function takeBackVariables(): void {
  for (const name of lent.splice(0)) delete process.env[name]
}

function hasPasswdEntry(): boolean {
  try {
    userInfo()
    return true
  } catch {
    return false
  }
}
