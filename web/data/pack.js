// What src/read/html/html.c puts into the page, and how its packs are opened.

/**
 * @typedef {{ topic: string, text: string, worrying: boolean }} Fact
 *
 * @typedef {object} ViewData One event in one metric. A diff has only the required fields.
 * @property {string} event
 * @property {string} metric
 * @property {Fact[]} facts
 * @property {number} omitted boxes
 * @property {number} leastTotal that a box needed
 * @property {string} pack
 * @property {number} [interval] in ns, if the values are samples of time
 * @property {number} [tick] the unit of the samples' times, in ns
 * @property {number} [merged] up to so many samples became one
 * @property {boolean} [hasStates]
 * @property {boolean} [hasSpans] a sample stands for the intervals that end at its time
 * @property {boolean} [endsInClasses]
 * @property {boolean} [imported]
 * @property {number} [hosts] of a fleet, whose sums have no times, threads or lines
 * @property {number} [samplesAnObservation] of a fleet
 * @property {boolean} [exact] a call tree, which has no times
 * @property {string} [whyEmpty]
 *
 * @typedef {object} Change in percent and points
 * @property {string} name
 * @property {number} before
 * @property {number} after
 * @property {number} change
 * @property {number} low
 * @property {number} high
 * @property {boolean} significant
 * @property {boolean} [passes_on] the change is that of one callee, or part of its caller's
 * @property {string} [under] the user's function that it came through
 * @property {boolean} [withCallees] set for a row of `subtrees`
 *
 * @typedef {object} PageData
 * @property {ViewData[]} views
 * @property {number} [duration]
 * @property {number} [startTime] in ms since 1970, or 0
 * @property {[outermostClass: string, line: number, text: string][]} [sources]
 * @property {number} [pauses] of garbage collectors, with those that the timeline lacks
 * @property {number} [pauseTime] theirs, in ns
 * @property {{ title: string, evidence: string, problem: boolean, role: string, functions: string[], percents: number[],
 *   advice: string, event: string }[]} [findings] those of `pinspect explain`
 * @property {{ runs: number, ns: number, faster_runs: number, faster_ns: number,
 *   parts: { part: string, ns: number, faster_ns: number, code: string, holder?: string }[] }} [account] of the chosen tasks
 * @property {boolean} [seesAllCauses] the recording has all that those need
 * @property {string} [timeline] a pack
 * @property {[pid: number, tid: number, name: string, process: string][]} [threads]
 * @property {{ by: string, functions: Change[], subtrees: Change[] }} [diff]
 *
 * @typedef {Uint8Array | Uint32Array | Float64Array} Column
 */

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/**
 * @param {Uint8Array} planes all lowest bytes, then all second bytes, and so on
 * @param {number} count
 * @param {number} width
 * @returns {Column}
 */
function joinPlanes(planes, count, width) {
  if (width <= 1) return width ? planes : new Uint8Array(count);
  if (width > 4) {
    const values = new Float64Array(count);
    for (let byte = width - 1; byte >= 0; byte--) {
      for (let i = 0; i < count; i++) values[i] = values[i] * 256 + planes[byte * count + i];
    }
    return values;
  }
  const bytes = new Uint8Array(4 * count);
  for (let byte = 0, at = 0; byte < width; byte++) {
    for (let i = byte; i < bytes.length; i += 4) bytes[i] = planes[at++];
  }
  return new Uint32Array(bytes.buffer);
}

/**
 * The reverse of src/read/html/pack.c.
 * @param {string} pack
 * @returns {Promise<{ json: any, columns: Column[] }>}
 */
export async function unpack(pack) {
  const gunzip = new DecompressionStream('gzip');
  const writer = gunzip.writable.getWriter();
  writer.write(fromBase64(pack));
  writer.close();
  const buffer = await new Response(gunzip.readable).arrayBuffer();
  const view = new DataView(buffer);
  const length = view.getUint32(0, true);
  const columns = [];
  for (let at = 4 + length; at < buffer.byteLength;) {
    const [count, width] = [view.getUint32(at, true), view.getUint8(at + 4)];
    columns.push(joinPlanes(new Uint8Array(buffer, at + 5, count * width), count, width));
    at += 5 + count * width;
  }
  return { json: JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length))), columns };
}

/**
 * The first index from `low` on whose value is at least `wanted`, or `high`.
 * @param {ArrayLike<number>} sorted
 * @param {number} wanted
 * @param {number} low
 * @param {number} high
 */
export function firstAtLeast(sorted, wanted, low, high) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}
