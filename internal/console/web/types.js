// The server's replies. An Exact is a 64-bit integer in a string, and "-1" if it is unknown.

/**
 * @typedef {string} Exact
 * @typedef {{user: string, version: string, readOnly: boolean}} About
 * @typedef {{about: About, signal: AbortSignal}} Visit  A view's stay on the screen, which signal ends.
 * @typedef {{records: number, bytes: number}} Flow
 * @typedef {{lag: number, records: number}} Backlog
 *
 * @typedef {{severity: string, problem: string, remedy: string, runbook: string, topics: string[], topicCount: number}} Finding
 * @typedef {{id: number, address: string, rack: string, state: string, controller: boolean, version: string, leaders: number,
 *   replicas: number, bytes: number, freeBytes: number, totalBytes: number, connections: number}} Broker
 * @typedef {{id: string, featureLevel: number, topics: number, partitions: number, findings: Finding[], brokers: Broker[]}} Health
 *
 * @typedef {{name: string, internal: boolean, cleanup: string, mirrored: boolean, partitions: number, replicas: number, offline: number,
 *   underReplicated: number, records: Exact, bytes: Exact, flow: Flow, recent?: Flow[]}} TopicRow
 * @typedef {TopicRow & {settings: Record<string, string> | null}} Topic
 * @typedef {{partition: number, leader: number, replicas: number[], isr: number[] | null, copying?: number[], start: Exact, stable: Exact, end: Exact,
 *   bytes: Exact, flow: Flow, error: string, warnings?: string[]}} Partition
 *
 * @typedef {{name: string, state: string, members: number, topics: string[], topicCount: number, lag: Exact, unknown: number,
 *   rate: number, recent?: Backlog[]}} GroupRow
 * @typedef {GroupRow & {protocol: string, assignor: string, generation: number}} Group
 * @typedef {{id: string, instance: string, client: string, host: string, partitions: string[], partitionCount: number}} Member
 * @typedef {{topic: string, partition: number, committed: Exact, end: Exact, lag: Exact, skipped: Exact, member: string, error: string}} Offset
 * @typedef {{partition: number, from: Exact, to: Exact, clamped: boolean}} Reset
 *
 * @typedef {{id: string, state: string, producerId: Exact, ageMillis: number, timeoutMillis: number, partitions: string[],
 *   partitionCount: number}} Transaction
 * @typedef {{topic: string, partition: number, from: number[], to: number[], state: string, bytes: number, bytesLeft: number}} Move
 * @typedef {Listing<Move> & {bytesLeft: number, bytesPerSecond: number, millisLeft: number}} Moves
 * @typedef {{name: string, partitions: number, sourceEnd: Exact, copied: Exact, lag: Exact, problem: string, stopped: boolean}} MirrorTopic
 * @typedef {{name: string, state: string}} MirrorGroup
 * @typedef {{source: string, state: string, problem: string, ageMillis: number, records: Exact, bytes: Exact, lag: Exact, flow: Flow,
 *   topics: Listing<MirrorTopic>, groups: Listing<MirrorGroup>, plot: Plot<Backlog>}} Mirror
 *
 * @typedef {{bytes: string, size: number} | null} Field  The start of a key or a value, in base64.
 * @typedef {{partition: number, offset: Exact, time: Exact, key: Field, value: Field, headerCount: number}} RecordRow
 * @typedef {RecordRow & {headers: {key: Field, value: Field}[]}} WholeRecord
 * @typedef {{records: RecordRow[] | null, read: number, readBytes: number, share: number, following: boolean, behind: Exact,
 *   offline: number, end?: string, next?: Record<string, Exact>, error?: {status: number, message: string}}} ScanEvent
 */

/**
 * @template Row
 * @typedef {{rows: Row[], skipped: number, total: number, size: number}} Listing
 */

/**
 * @template Point
 * @typedef {{times: number[] | null, points: Point[]}} Plot
 */

export {};
