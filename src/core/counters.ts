/** Counter names, each with the sentence that describes it in metrics and the manual. */
export type CounterTable<Name extends string = string> = Readonly<Record<Name, string>>
export type Counts<Table extends CounterTable> = Record<keyof Table, number>

export interface CounterReading {
  readonly name: string
  readonly help: string
  readonly value: number
}

/** All counters of one process. Each engine brings its own table. */
export class Counters {
  private readonly counts = new Map<CounterTable, Record<string, number>>()

  /** The live counts for a table: increment its fields directly. */
  of<Table extends CounterTable>(table: Table): Counts<Table> {
    const counts = this.counts.get(table) ?? Object.fromEntries(Object.keys(table).map((name) => [name, 0]))
    this.counts.set(table, counts)
    return counts as Counts<Table>
  }

  read(): CounterReading[] {
    return [...this.counts].flatMap(([table, counts]) =>
      Object.entries(table).map(([name, help]) => ({name, help, value: counts[name] ?? 0})),
    )
  }
}
