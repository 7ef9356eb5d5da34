// Numbers and names as the page shows them.

/** @type {[size: number, name: string][]} */
const TIME_UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
/** @type {[size: number, name: string][]} */
const BYTE_UNITS = [[1e12, 'TB'], [1e9, 'GB'], [1e6, 'MB'], [1e3, 'kB']];
const COUNTS = new Intl.NumberFormat('en');
const DECIMALS = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });

/**
 * @param {number} count
 * @param {string} [things] in the plural
 */
export function formatCount(count, things = '') {
  return `${COUNTS.format(count)} ${count === 1 ? things.replace(/(e(?<=sse))?s$/, '') : things}`.trim();
}

/**
 * @param {number} value
 * @param {[size: number, name: string][]} units the largest first
 * @param {string} least the unit of the value itself
 */
function withUnit(value, units, least) {
  const [size, name] = units.find(([from]) => value >= from) ?? [1, least];
  return `${DECIMALS.format(value / size)} ${name}`;
}

/** @param {number} ns */
export function formatTime(ns) {
  return withUnit(ns, TIME_UNITS, 'ns');
}

/**
 * A moment, with as many digits as tell it from one that is `step` away.
 * @param {number} ns
 * @param {number} step
 */
export function formatMoment(ns, step) {
  const [size, name] = TIME_UNITS.find(([from]) => Math.max(ns, step) >= from) ?? [1, 'ns'];
  return `${(ns / size).toFixed(Math.min(Math.max(Math.ceil(Math.log10(size / step)), 0), 9))} ${name}`;
}

/**
 * @param {number} value
 * @param {string} metric
 */
export function formatValue(value, metric) {
  if (metric === 'ns') return formatTime(value);
  return metric === 'bytes' ? withUnit(value, BYTE_UNITS, 'bytes') : formatCount(value, metric);
}

/** @param {number} points */
export function formatPoints(points) {
  return `${points < 0 ? '−' : '+'}${Math.abs(points).toFixed(2)}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
}

/**
 * Spells out the characters that would hide, break or reverse text.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, '0')}`;
  });
}

/**
 * Ever shorter forms of a label, for a box that is too narrow: the end of a name says most.
 * @param {{ text: string, kind: string }} label
 */
export function shorterNames({ text, kind }) {
  if (kind === 'class') return [text, text.slice(text.lastIndexOf('.') + 1)].map(visible);
  const separator = kind === 'java' ? '.' : '::';
  // A scope inside template arguments is not the name's own.
  if (kind !== 'java' && (kind !== 'native' || text.includes('<'))) return [visible(text)];
  const parts = visible(text).split(separator);
  return [parts, parts.slice(-2), parts.slice(-1)].map((some) => some.join(separator));
}

/**
 * The part of a name that can be faint, and the part that matters.
 * @param {{ text: string, kind: string }} label
 */
export function splitName(label) {
  const [whole, short = whole] = shorterNames(label);
  return [whole.slice(0, whole.length - short.length), short];
}

/**
 * A test for names: a "whole name", a /regular expression/, or any part. The last two ignore case.
 * An expression that is not valid matches nothing, and has a `problem`.
 * @param {string} query
 * @returns {((name: string) => boolean) & { problem?: string }}
 */
export function matcherFor(query) {
  const [, whole] = /^"(.+)"$/s.exec(query) ?? [];
  const [, source] = /^\/(.+)\/$/.exec(query) ?? [];
  const plain = query.toLowerCase();
  if (whole) return (name) => name === whole;
  try {
    return source ? RegExp.prototype.test.bind(new RegExp(source, 'i')) : (name) => name.toLowerCase().includes(plain);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return Object.assign(() => false, { problem: `Not a regular expression: ${error.message.split(': ').at(-1)}` });
  }
}

/**
 * The reader's local time, with as many digits as tell it from one that is `step` away.
 * @param {number} startTime of the recording, in ms since 1970
 * @param {number} ns since then
 * @param {number} step in ns
 */
export function formatClock(startTime, ns, step) {
  return new Date(startTime + ns / 1e6).toLocaleString('en-GB', {
    ...(step >= 600e9 && { day: 'numeric', month: 'short' }),
    hour: '2-digit',
    minute: '2-digit',
    ...(step < 60e9 && { second: '2-digit' }),
    ...(step < 1e9 && { fractionalSecondDigits: 3 }),
  });
}
