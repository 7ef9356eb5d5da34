// The rows of the timeline: what each holds, and how it is drawn.
import { firstAtLeast } from '../data/pack.js';
import { legendEntry, shortened } from '../ui/dom.js';
import { groupBy, TASK_KINDS } from '../data/timeline_events.js';
import { colourOf, colourOfText, INK_COLOUR, SHADES, shadeOf, STATE_SHADES } from '../ui/palette.js';
import { STATES } from '../data/profile.js';
import { visible } from '../ui/wording.js';

/** @import { TimelineEvent, TimelineEvents } from '../data/timeline_events.js' */
/** @import { Profile, Series } from '../data/profile.js' */

/**
 * @typedef {object} Band a strip of a track
 * @property {'samples' | 'states' | 'spans' | 'moments' | 'counter'} kind
 * @property {number} height
 * @property {TimelineEvent[]} items in order of start
 * @property {Series[]} [series]
 *
 * @typedef {object} Track
 * @property {string} title
 * @property {number} thread
 * @property {Band[]} bands
 * @property {number} top
 * @property {number} height
 *
 * @typedef {object} Frame what is drawn on
 * @property {CanvasRenderingContext2D} context
 * @property {Profile} profile
 * @property {number} states a bit for each that is drawn
 * @property {number} left
 * @property {number} width
 * @property {number} from
 * @property {number} to
 * @property {string} accent
 */

export const TRACK_PADDING = 3;
const HEIGHTS = { samples: 20, states: 5, spans: 15, moments: 8, counter: 26 };
/** States keep their true widths, so that many short ones blend in proportion. */
const LEAST_WIDTHS = { samples: 0, states: 0, spans: 0.7, moments: 2, counter: 0 };
const MOST_SPAN_BANDS = 12;
const BIN = 2;
const ALARM_COLOUR = 'hsl(2 76% 64%)';

/**
 * @param {Band['kind']} kind
 * @param {TimelineEvent[]} items
 * @returns {Band[]}
 */
function bandOf(kind, items) {
  return items.length ? [{ kind, height: HEIGHTS[kind], items: items.sort((a, b) => a.start - b.start) }] : [];
}

/**
 * Each span goes to the first band that is free, so an inner task lies below the one around it.
 * @param {TimelineEvent[]} spans
 */
function spanBands(spans) {
  /** @type {TimelineEvent[][]} */
  const rows = [];
  for (const span of spans.sort((a, b) => a.start - b.start || b.end - a.end)) {
    const row = rows.find((items) => items[items.length - 1].end <= span.start);
    if (row) row.push(span);
    else if (rows.length < MOST_SPAN_BANDS) rows.push([span]);
  }
  return rows.flatMap((items) => bandOf('spans', items));
}

/**
 * What concerns a whole process comes first, and then the threads, the busiest first.
 * @param {Profile} profile
 * @param {TimelineEvents} timelineEvents
 */
export function tracksOf(profile, timelineEvents) {
  const owned = groupBy(timelineEvents.parts.flatMap(({ items }) => items), ({ thread }) => thread);
  const { value, state } = profile.samples;
  const sampled = new Map(profile.series.map((series) => {
    let busy = 0;
    for (let i = series.first; i < series.end; i++) busy += state[i] ? 0 : value[i];
    return [series.thread, { series, busy }];
  }));
  const rank = (/** @type {number} */ thread) => (timelineEvents.threads[thread].tid
    ? (sampled.get(thread)?.busy ?? 0) + (owned.get(thread)?.some(({ name }) => name.kind === 'task') ? 1e15 : 0) : 1e18);
  const threads = [...new Set([...sampled.keys(), ...owned.keys()])]
    .map((thread) => [thread, rank(thread)]).sort((a, b) => b[1] - a[1]);

  /** @type {Track[]} */
  const tracks = [];
  for (const [thread] of threads) {
    const byKind = groupBy(owned.get(thread) ?? [], ({ name }) => name.kind);
    const of = (/** @type {string[]} */ ...kinds) => kinds.flatMap((kind) => byKind.get(kind) ?? []);
    /** @type {(title: string, bands: Band[]) => void} */
    const add = (title, bands) => {
      const last = tracks.at(-1);
      const height = Math.max(bands.reduce((sum, band) => sum + band.height, 0), HEIGHTS.spans) + 2 * TRACK_PADDING;
      if (bands.length) tracks.push({ title, thread, bands, top: last ? last.top + last.height : 0, height });
    };
    const series = sampled.get(thread)?.series;
    add('GC pauses', spanBands(of('gc')));
    add(timelineEvents.threadName(thread), [
      ...(series ? [{ kind: /** @type {const} */ ('samples'), height: HEIGHTS.samples, items: [], series: [series] }] : []),
      ...bandOf('states', of('state', 'interrupt')),
      ...spanBands(of(...TASK_KINDS.filter((kind) => kind !== 'gc'), 'syscall')),
      ...bandOf('moments', of('hook', 'marker', 'page fault', 'lost')),
    ]);
    for (const [name, items] of groupBy(of('counter'), (item) => item.name)) add(name.text, bandOf('counter', items));
  }
  return tracks;
}

/** @type {WeakMap<Profile, Uint8Array>} */
const leafShades = new WeakMap();

/**
 * Each leaf's place among the shades.
 * @param {Profile} profile
 */
function shadesOfLeaves(profile) {
  const { sites, labels, leafSite } = profile;
  let places = leafShades.get(profile);
  if (!places) {
    const shades = Object.values(SHADES);
    const bySite = Uint8Array.from(sites.label, (label, site) => shades.indexOf(shadeOf(labels[label], sites.mode[site])));
    leafShades.set(profile, places = new Uint8Array(leafSite.length));
    for (let leaf = 0; leaf < places.length; leaf++) places[leaf] = bySite[leafSite[leaf]];
  }
  return places;
}

/**
 * The samples' values by bin and shade. A sample of time is spread over the time that it stands for.
 * @param {Frame} frame
 * @param {Series[]} some
 * @param {number} count of the shades
 */
function fillBins({ profile, states, width, from, to }, some, count) {
  const { time, leaf, value, state } = profile.samples;
  const places = profile.view.hasStates ? undefined : shadesOfLeaves(profile);
  const bins = Math.ceil(width / BIN);
  const perNs = width / BIN / (to - from);
  const stretch = (profile.view.interval ?? 0) * perNs;
  const sums = new Float32Array(bins * count);
  for (const { first, end } of some) {
    for (let i = firstAtLeast(time, from, first, end); i < end; i++) {
      const right = (time[i] - from) * perNs;
      const left = right - value[i] * stretch;
      const shade = places ? places[leaf[i]] : state[i];
      if (left >= bins && !profile.view.hasSpans) break;
      if (!(states >> state[i] & 1)) continue;
      if (!stretch) sums[Math.floor(right) * count + shade] += value[i];
      for (let bin = Math.max(Math.floor(left), 0); stretch && bin < right && bin < bins; bin++) {
        sums[bin * count + shade] += Math.min(right, bin + 1) - Math.max(left, bin);
      }
    }
  }
  return sums;
}

/**
 * A thread's time fills its band at one CPU. Any other is scaled to its own peak.
 * @param {Frame} frame
 * @param {Series[]} series
 * @param {number} y
 * @param {number} height
 */
export function drawSamples(frame, series, y, height) {
  const { context, left, profile: { view } } = frame;
  if (view.exact) return;
  const shades = view.hasStates ? STATE_SHADES : Object.values(SHADES);
  const sums = fillBins(frame, series, shades.length);
  const totals = new Float32Array(sums.length / shades.length);
  sums.forEach((sum, i) => (totals[Math.floor(i / shades.length)] += sum));
  const full = view.interval && series.length === 1 ? 1 : Math.max(...totals);
  const levels = new Float32Array(totals.length);
  shades.forEach((shade, place) => {
    context.fillStyle = colourOf(view.hasStates ? shade : { ...shade, lightness: shade.lightness - 8 });
    context.globalAlpha = shade.name === 'Sleeping' ? 0.3 : 1;
    context.beginPath();
    for (let bin = 0; bin < totals.length; bin++) {
      const size = height * sums[bin * shades.length + place] / Math.max(full, totals[bin]);
      if (size > 0) context.rect(left + bin * BIN, y + height - (levels[bin] += size), BIN, size);
    }
    context.fill();
  });
  context.globalAlpha = 1;
}

/** @param {TimelineEvent} item */
function colourOfItem({ name: { kind, text } }) {
  if (kind === 'state') return colourOf(STATE_SHADES.at(STATES.indexOf(text)) ?? SHADES.group);
  return ['lost', 'wait', 'interrupt'].includes(kind) ? ALARM_COLOUR : colourOfText(text);
}

/**
 * @param {Frame} frame
 * @param {Band} band
 * @param {number} y
 */
function drawItems({ context, left, width, from, to }, { kind, items, height }, y) {
  const scale = width / (to - from);
  let drawnUntil = -Infinity;
  for (const item of items) {
    if (item.start > to) break;
    const x = left + Math.max(item.start - from, 0) * scale;
    const right = left + (Math.min(item.end, to) - from) * scale;
    if (item.end < from || right < drawnUntil || (kind === 'states' && item.name.text === 'sleeping')) continue;
    const size = Math.max(right - x - (kind === 'spans' && right - x > 4 ? 1 : 0), LEAST_WIDTHS[kind]);
    if (size < 0.02) continue;
    if (kind !== 'states') drawnUntil = x + size;
    context.fillStyle = colourOfItem(item);
    context.fillRect(x, y + 1, size, height - 1);
    if (kind === 'spans' && size > 30) {
      const text = visible(item.name.text);
      context.fillStyle = INK_COLOUR;
      context.fillText(shortened(text, context.measureText(text).width, size - 8), x + 4, y + height / 2 + 1, size - 8);
    }
  }
}

/**
 * @param {Frame} frame
 * @param {Band} band
 * @param {number} y
 */
function drawCounter({ context, left, width, from, to, accent }, { items, height }, y) {
  const values = items.map(({ value }) => value ?? 0);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), 0));
  const yOf = (/** @type {number} */ value) => y + height - (height - 1) * (value - low) / (high - low || 1);
  const xOf = (/** @type {number} */ time) => left + width * Math.min(Math.max((time - from) / (to - from), 0), 1);
  context.beginPath();
  context.moveTo(xOf(items[0].start), yOf(0));
  items.forEach(({ start }, i) => {
    const end = items[i + 1]?.start ?? to;
    if (end < from || start > to) return;
    context.lineTo(xOf(start), yOf(values[i]));
    context.lineTo(xOf(end), yOf(values[i]));
  });
  context.fillStyle = context.strokeStyle = accent;
  context.stroke();
  context.lineTo(xOf(to), yOf(0));
  context.globalAlpha = 0.18;
  context.fill();
  context.globalAlpha = 1;
}

/**
 * @param {Frame} frame
 * @param {Track} track
 * @param {number} top
 */
export function drawTrack(frame, { bands }, top) {
  let y = top + TRACK_PADDING;
  for (const band of bands) {
    if (band.series) drawSamples(frame, band.series, y, band.height);
    else (band.kind === 'counter' ? drawCounter : drawItems)(frame, band, y);
    y += band.height;
  }
}

/**
 * @param {Track} track
 * @param {number} y within it
 * @param {number} time
 * @param {number} slack the time that counts as near
 */
export function itemAt({ bands }, y, time, slack) {
  let bottom = TRACK_PADDING;
  const band = bands.find(({ height }) => y < (bottom += height));
  const begun = band?.items.filter(({ start }) => start <= time + slack) ?? [];
  const covering = begun.filter(({ start, end }) => start <= time && (end >= time || band?.kind === 'counter'));
  return covering.at(-1) ?? begun.filter(({ end }) => end >= time - slack).at(-1);
}

/** @type {WeakMap<Profile, [string, string][]>} */
const legends = new WeakMap();

/**
 * The colours of the samples and of the states that occur.
 * @param {Profile} profile
 * @param {TimelineEvents} timelineEvents
 */
export function legendOf(profile, timelineEvents) {
  if (!legends.has(profile)) {
    const { hasStates, exact } = profile.view;
    const places = new Set(hasStates ? profile.samples.state : exact ? [] : shadesOfLeaves(profile));
    const drawn = timelineEvents.names.filter(({ kind, text }) => kind === 'state' && text !== 'sleeping').map(({ text }) => STATE_SHADES[STATES.indexOf(text)]);
    const shades = new Set([...(hasStates ? STATE_SHADES : Object.values(SHADES)).filter((_, place) => places.has(place)), ...drawn]);
    legends.set(profile, [...shades].filter((shade) => shade?.name).map(legendEntry));
  }
  return legends.get(profile) ?? [];
}
