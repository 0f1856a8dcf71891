import {messageCase} from '../support/message-contenders.js'

export default messageCase({link: '1 Gbit/s', rate: '1gbit', count: 500_000, timesNats: 1.5})
