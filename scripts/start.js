import './setup.js'

// npm moves to the package's folder; paths among the arguments are relative to where the user was.
process.chdir(process.env.INIT_CWD ?? '.')
if (process.argv.length === 2) process.argv.push('demo')
await import('../bin/run.js')
