#!/usr/bin/env node
import '../dist/prelude.js'

import {main} from '../dist/main.js'

await main(process.argv.slice(2), import.meta.url)
