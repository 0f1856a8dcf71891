// Loaded with `node --import`: leaks as many bytes each second as LEAK_BYTES says.
const leaked = []
setInterval(() => leaked.push(Buffer.alloc(Number(process.env.LEAK_BYTES), 'x').toString('latin1')), 1000).unref()
