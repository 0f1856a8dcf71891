/** Starts an agent for each name, with its flags. The first leads, and each is in the ring before the next starts. */
export async function startAgents(cluster, flagsByName, optionsFor = () => ({})) {
  const agents = {}
  for (const [name, flags] of Object.entries(flagsByName)) {
    agents[name] = await cluster.member(['agent', '--name', name, ...flags], optionsFor(Object.keys(agents).length))
    for (const agent of Object.values(agents)) await agent.record({type: 'joined', member: name})
  }
  return agents
}

/** What an agent has reported since it joined, as `failed c`. */
export function newsAt(agent) {
  const news = agent.records().filter(({type}) => type !== 'ready' && type !== 'joined')
  return news.map(({type, member}) => `${type} ${member}`)
}
