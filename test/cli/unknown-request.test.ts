import * as v from 'valibot'
import {expect, test} from 'vitest'

import {defineRequest} from '../../src/core/wire/message.js'
import {withClient} from '../../src/runtime/client.js'
import {newCluster} from '../support/cluster.js'

test('a member refuses a request of a later release, where silence would look like an outage', async () => {
  const cluster = newCluster()
  const {ready} = await cluster.member(['agent', '--name', 'a'])
  const later = defineRequest(254, 'LATER', v.object({}), v.object({}))
  await expect(withClient(cluster.options, (client) => client.call(ready.address, later, {}))).rejects.toMatchObject({
    code: 'NOT_SERVED',
    message: expect.stringMatching(/^a, which runs muster [\d.]+, does not know this request/),
  })
})
