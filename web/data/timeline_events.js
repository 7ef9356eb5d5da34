// Tasks, states, hooks and counters, as src/read/html/timeline.c packs them.

import { firstAtLeast } from './pack.js';

/** @import { Column, PageData } from './pack.js' */

/**
 * @typedef {{ pid: number, tid: number, name: string, process: string }} Thread
 *
 * @typedef {object} Name with its figures over the whole recording
 * @property {number} id
 * @property {string} kind
 * @property {string} text
 * @property {string} domain
 * @property {number} count
 * @property {number} total
 *
 * @typedef {object} TimelineEvent
 * @property {Name} name
 * @property {number} thread
 * @property {number} start
 * @property {number} end
 * @property {number | null} value
 * @property {boolean} unfinished
 *
 * @typedef {{ kind: string, seen: number, least: number, items: TimelineEvent[] }} Part
 */

/** The kinds that a program or its JVM names, and whose samples can be asked for. */
export const TASK_KINDS = ['task', 'overlapped', 'region', 'frame', 'event', 'gc', 'wait', 'hold'];

const COLUMNS_A_PART = 5;

export class TimelineEvents {
  /** @type {Name[]} */
  names = [];
  /** @type {Part[]} the items of each are in order of thread, then of start */
  parts = [];

  /**
   * @param {PageData} data
   * @param {{ json: any, columns: Column[] }} [unpacked]
   */
  constructor(data, unpacked) {
    /** @type {Thread[]} */
    this.threads = (data.threads ?? []).map(([pid, tid, name, process]) => ({ pid, tid, name, process }));
    if (!unpacked) return;
    this.names = unpacked.json.names.map((/** @type {Name} */ name, /** @type {number} */ id) => ({ ...name, id }));
    for (const [index, { kind, seen, least, values }] of unpacked.json.parts.entries()) {
      const [thread, steps, length, name, unfinished] = unpacked.columns.slice(index * COLUMNS_A_PART);
      const items = [];
      for (let i = 0, start = 0; i < thread.length; i++) {
        start = steps[i] + (i > 0 && thread[i] === thread[i - 1] ? start : 0);
        this.names[name[i]].kind = kind;
        items.push({ name: this.names[name[i]], thread: thread[i], start, end: start + length[i],
          value: values[i] ?? null, unfinished: unfinished[i] > 0 });
      }
      this.parts.push({ kind, seen, least, items });
    }
  }

  /** @param {string[]} kinds */
  of(...kinds) {
    return this.parts.filter(({ kind }) => kinds.includes(kind)).flatMap(({ items }) => items);
  }

  /** @param {number} index */
  threadName(index) {
    const { tid, name, process } = this.threads[index];
    return (tid ? name || `thread ${tid}` : process) || 'all threads';
  }

  /** The tids of the threads whose names differ only in a last number, by a name such as worker-*. */
  pools() {
    const pools = groupBy(this.threads.filter(({ tid }) => tid > 0), ({ name }) => name.replace(/(?<=\D)\d+$/, '*'));
    return [...pools].map(([name, threads]) => ({ name, tids: threads.map(({ tid }) => tid) }));
  }

  /**
   * Whether what happened on `owner` concerns `thread`: it is the same, or its process.
   * @param {number} owner
   * @param {number} thread
   */
  concerns(owner, thread) {
    const { pid, tid } = this.threads[owner];
    return owner === thread || (tid === 0 && (pid === 0 || pid === this.threads[thread].pid));
  }
}

/**
 * The time that spans cover within a range, as starts and ends in turn.
 * @param {TimelineEvent[]} spans
 * @param {number} from
 * @param {number} to
 */
export function windowsOf(spans, from, to) {
  /** @type {number[]} */
  const windows = [];
  for (const span of [...spans].sort((a, b) => a.start - b.start)) {
    const [start, end] = [Math.max(span.start, from), Math.min(span.end, to)];
    const last = windows.length - 1;
    if (start >= end) continue;
    if (start <= windows[last]) windows[last] = Math.max(windows[last], end);
    else windows.push(start, end);
  }
  return windows;
}

/**
 * @template T, K
 * @param {Iterable<T>} items
 * @param {(item: T) => K} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** @param {TimelineEvent[]} spans */
export function timeIn(spans) {
  return spans.reduce((sum, { start, end }) => sum + end - start, 0);
}

/**
 * @param {TimelineEvent} span
 * @param {number[]} windows
 */
export function timeWithin({ start, end }, windows) {
  let sum = 0;
  for (let i = firstAtLeast(windows, start, 0, windows.length) & ~1; windows[i] < end; i += 2) {
    sum += Math.max(Math.min(windows[i + 1], end) - Math.max(windows[i], start), 0);
  }
  return sum;
}
