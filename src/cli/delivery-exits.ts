import type {DeliveryStatus} from '../core/delivery/api.js'
import {EXIT, type ExitStatus} from './failure.js'

export const DELIVERY_EXITS: Record<DeliveryStatus, ExitStatus> = {
  complete: EXIT.yes,
  sent: EXIT.yes,
  partial: EXIT.partly,
  undelivered: EXIT.no,
  unknown: EXIT.unknown,
}
