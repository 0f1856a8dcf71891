import type {Case} from '../support/case.js'
import priority from './priority.js'

export default {
  ...priority,
  title: 'An urgent message during a bulk transfer, to 8 receivers',
  method: 'As `priority`, with so many receivers that they wait for the shared processor, and the link is not full.',
  hosts: 9,
} satisfies Case
