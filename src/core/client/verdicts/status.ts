/** Yes, partly, or no. */
export type Status = 'ok' | 'warning' | 'critical'
