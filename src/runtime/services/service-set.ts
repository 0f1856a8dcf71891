import {isDeepStrictEqual} from 'node:util'

import type {ServiceSpec} from '../../core/hosts/api.js'
import {resolveService, type ServiceOptions} from './service-options.js'
import {type ServiceHost, WatchedService} from './watched-service.js'

/** The services of one run. */
export class ServiceSet {
  private services = new Map<string, {readonly options: ServiceOptions; readonly watched: WatchedService}>()

  constructor(private readonly host: ServiceHost) {}

  /** Replaces them all. One whose options are as before keeps its spec, and so its state. */
  define(wanted: Readonly<Record<string, ServiceOptions>>): ServiceSpec[] {
    const before = this.services
    this.services = new Map()
    for (const [name, options] of Object.entries(wanted)) {
      const known = before.get(name)
      const isSame = known !== undefined && isDeepStrictEqual(known.options, options)
      const watched = isSame ? known.watched : new WatchedService(resolveService(name, options), this.host)
      this.services.set(name, {options: {...options}, watched})
      if (isSame) before.delete(name)
    }
    for (const {watched} of before.values()) watched.close()
    return [...this.services.values()].map(({watched}) => watched.spec)
  }
}
