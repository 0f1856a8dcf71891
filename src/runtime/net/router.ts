import {type Interface, subnetTest} from './interfaces.js'

/** Tells which of the chosen interfaces another host is behind. */
export class Router {
  private readonly subnets: readonly (((host: string) => boolean) | undefined)[]

  constructor(private readonly interfaces: readonly Interface[]) {
    this.subnets = interfaces.length > 1 ? interfaces.map(({cidr}) => subnetTest(cidr)) : []
  }

  /** The one on its subnet, else the first that could route there. Loopback and the outside never mix. */
  adapterFor(host: string): number | undefined {
    const onSubnet = this.subnets.findIndex((contains) => contains?.(host))
    if (onSubnet >= 0) return onSubnet
    const routed = this.interfaces.findIndex(({loopback}) => loopback === host.startsWith('127.'))
    return routed >= 0 ? routed : undefined
  }

  localHostFor(host: string): string {
    return this.interfaces[this.adapterFor(host) ?? 0]!.host
  }
}
