import {messageCase} from '../support/message-contenders.js'

export default messageCase({link: '100 Mbit/s', rate: '100mbit', count: 150_000, timesNats: 7})
