/** A failure in the form that travels over the wire and prints as JSON. */
export interface Failure {
  readonly code: string
  readonly message: string
  readonly suggestions: readonly string[]
}

/** Names its cause in `message` and its remedy in `suggestions`. Scripts match on `code`. */
export class MusterError extends Error implements Failure {
  override readonly name = 'MusterError'

  constructor(
    readonly code: string,
    message: string,
    readonly suggestions: readonly string[],
    options?: ErrorOptions,
  ) {
    super(message, options)
  }

  static from({code, message, suggestions}: Failure): MusterError {
    return new MusterError(code, message, suggestions)
  }

  toJSON(): Failure {
    return {code: this.code, message: this.message, suggestions: this.suggestions}
  }
}
