// Numbers and names as the page shows them.

/** @type {[size: number, name: string][]} */
const TIME_UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];

/**
 * @param {number} value
 * @param {'samples' | 'ns'} metric
 */
export function formatValue(value, metric) {
  if (metric === 'samples') return `${value.toLocaleString('en')} sample${value === 1 ? '' : 's'}`;
  const [size, name] = TIME_UNITS.find(([least]) => value >= least) ?? [1, 'ns'];
  return `${(value / size).toLocaleString('en', { maximumFractionDigits: 2 })} ${name}`;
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
  const separator = kind === 'java' ? '.' : '::';
  // A scope inside template arguments is not the name's own.
  if (kind !== 'java' && (kind !== 'native' || text.includes('<'))) return [visible(text)];
  const parts = visible(text).split(separator);
  return [parts, parts.slice(-2), parts.slice(-1)].map((some) => some.join(separator));
}

/**
 * A test for names: a /regular expression/ if it is a valid one, else plain text. Ignores case.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
export function matcherFor(query) {
  const [, source] = /^\/(.+)\/$/.exec(query) ?? [];
  const plain = query.toLowerCase();
  try {
    if (source) return RegExp.prototype.test.bind(new RegExp(source, 'i'));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  return (name) => name.toLowerCase().includes(plain);
}
