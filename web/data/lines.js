// The lines that samples ended in, and their text.
import { groupBy } from './timeline_events.js';

/** @import { Selection } from './selection.js' */

/** A native position from here on is a line, not an offset. */
const NATIVE_LINE = 2 ** 30;

/**
 * The sites with samples, and their functions. A class's site has the line of the method above it.
 * @param {Selection} selection
 */
function placesIn({ sums: { bySite, byLeaf }, profile }) {
  const { sites, label, parent, leafBox, leafSite } = profile;
  if (!profile.endsInClasses) {
    return [...bySite.keys()].filter((site) => bySite[site] > 0)
      .map((site) => ({ site, label: sites.label[site], value: bySite[site] }));
  }
  return [...byLeaf.keys()].filter((leaf) => byLeaf[leaf] > 0).map((leaf) => ({
    site: leafSite[leaf],
    label: profile.isCut(leaf) ? profile.gapLabel : label[parent[leafBox[leaf]]],
    value: byLeaf[leaf],
  }));
}

/**
 * The places that samples ended in, largest first. A line has the mode of its largest part.
 * @param {Selection} selection
 * @param {(label: number) => boolean} isWanted
 */
export function hotLines(selection, isWanted) {
  const { sites, labels } = selection.profile;
  const used = placesIn(selection).filter(({ label }) => isWanted(label)).sort((a, b) => b.value - a.value);
  return [...groupBy(used, ({ label, site }) => `${label}:${sites.position[site]}`).values()].map((parts) => {
    const [{ label, site }] = parts;
    const [{ kind }, position] = [labels[label], sites.position[site]];
    const offset = position > 0 && ['native', 'jit'].includes(kind) ? `+0x${position.toString(16)}` : '';
    return { label, mode: sites.mode[site], position, place: kind === 'java' || position >= NATIVE_LINE ? `line ${position % NATIVE_LINE || 'unknown'}` : offset,
      value: parts.reduce((sum, { value }) => sum + value, 0) };
  }).sort((a, b) => b.value - a.value);
}

/**
 * The text of the lines of a Java method's file, as far as the page has them.
 * @param {Selection} selection
 * @param {number} label
 */
export function sourceOf({ model, profile }, label) {
  const { text, kind } = profile.labels[label];
  const lines = kind === 'java' ? model.sources.get(text.replace(/(\$.*|\.[^.(]*(\(.*)?)$/, '')) : undefined;
  return new Map(lines?.map(([, line, source]) => [line, source]));
}
