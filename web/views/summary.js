// The first tab: what was recorded, how far to trust it, and what stands out.
import { button, byId, element, meter, swatch } from '../ui/dom.js';
import { findingsOf } from '../data/findings.js';
import { colourOf, SHADES, shadeOf, STATE_SHADES } from '../ui/palette.js';
import { CLASS_EVENTS, STATES } from '../data/profile.js';
import { formatCount, formatShare, formatTime, formatValue, visible } from '../ui/wording.js';

/** @import { Fact } from '../data/pack.js' */
/** @import { Finding } from '../data/findings.js' */
/** @import { Selection } from '../data/selection.js' */
/** @import { Shade } from '../ui/palette.js' */

/** With fewer, a share's margin is more than three points. */
const ENOUGH_SAMPLES = 1000;

/** @param {Selection} selection */
function headline(selection) {
  const { model: { data }, sums, profile: { view } } = selection;
  if (data.diff) {
    const count = selection.model.changes.filter((row) => row.significant && !row.passes_on).length;
    return `${count ? formatCount(count, 'functions') : 'No function'} changed by more than noise.`;
  }
  if (view.whyEmpty) {
    const count = selection.model.timelineEvents.parts.reduce((sum, { kind, seen }) => sum + (kind === 'lost' ? 0 : seen), 0);
    return count ? `A trace of ${formatCount(count, 'events')} over ${formatTime(data.duration ?? 0)}.`
      : `No samples: ${view.whyEmpty}.`;
  }
  const span = formatTime(Math.max(Math.min(selection.to, data.duration ?? 0) - selection.from, 0));
  if (selection.profile.endsInClasses) {
    return `The ${selection.isFiltered ? 'selection' : 'recording'} has ${selection.amount(sums.all)} of ${
      CLASS_EVENTS.get(view.event)}, over ${span}.`;
  }
  const what = view.interval
    ? `${formatTime(sums.all * view.interval)} of ${view.hasStates ? 'thread' : 'CPU'} time`
    : `${selection.amount(sums.all)}${view.event === view.metric ? '' : ` of ${visible(view.event)}`}`;
  if (view.imported) return `The imported profile has ${what}.`;
  if (view.hosts) return `${selection.isFiltered ? 'The selection has' : 'The fleet used'} ${what} on ${formatCount(view.hosts, 'hosts')}, over ${span}.`;
  // Time that was not sampled has a process, but no thread.
  const threads = [...sums.byThread.keys()].filter((thread) => selection.model.timelineEvents.threads[thread]?.tid).length;
  if (view.exact) return `The call tree has ${selection.amount(sums.all)} in ${formatCount(sums.byThread.size, 'threads')}.`;
  return `${selection.isFiltered ? 'The selection has' : 'The program used'} ${what} in ${
    formatCount(threads || sums.byThread.size, 'threads')}, over ${span}.`;
}

/** @param {Selection} selection */
function verdict({ sums, model: { data: { diff } }, profile: { view, endsInClasses } }) {
  const worries = view.facts.filter(({ worrying }) => worrying).map(({ topic }) => `“${topic}”`);
  const margin = 98 / Math.sqrt(sums.all / (view.merged || 1) / (view.samplesAnObservation || 1));
  // One wait for a lock counts as many samples, so their number says nothing of the noise.
  const sampled = !diff && !endsInClasses && sums.all > 0 && (view.interval || view.metric === 'samples');
  const few = sampled && sums.all < ENOUGH_SAMPLES;
  const words = [
    !diff && worries.length ? `Read it with care: see ${worries.join(' and ')} under “How far to trust it”.` : '',
    sampled ? `With ${few ? 'only ' : ''}${formatCount(sums.all, 'samples')}, sampling leaves a share uncertain by up to ${
      margin.toFixed(margin < 10 ? 1 : 0)} points.` : '',
  ].join(' ').trim();
  return words ? [element(`p.verdict.${worries.length || few ? 'doubtful' : 'sound'}`, words)] : [];
}

/**
 * How the page was thinned.
 * @param {Selection} selection
 * @returns {Fact[]}
 */
function thinning({ model, profile: { view } }) {
  const unit = view.interval ? 'samples' : view.metric;
  const texts = [
    view.merged && `up to ${formatCount(view.merged)} neighbouring samples of a thread are merged into one, ` +
      'drawn at random; each thread’s total is exact, and shares are estimates',
    view.omitted && `${formatCount(view.omitted)} boxes of less than ${formatValue(view.leastTotal, unit)} are left out; ` +
      'their callers and each function’s own value still count them',
    ...model.timelineEvents.parts.filter(({ seen, items }) => items.length < seen).map(({ kind, seen, least, items }) =>
      `the timeline has ${formatCount(items.length)} of ${formatCount(seen)} of the kind “${kind}”: ${
        least ? `those of ${formatTime(least)} or more` : 'an even choice'}`),
  ];
  return texts.flatMap((text) => (text ? { topic: 'Thinned', text, worrying: false } : []));
}

/**
 * @param {string} title
 * @param {{ shade: Shade, value: number, choose?: () => void }[]} parts
 * @param {number} all
 */
function splitBar(title, parts, all) {
  const shown = parts.filter(({ value }) => value > 0);
  return element('section.split', element('h3', title),
    element('div.stack', ...shown.map(({ shade, value }) => {
      const piece = swatch(colourOf(shade));
      piece.style.flexGrow = `${value / all * 1000}`;
      return piece;
    })),
    element('ul.legend', ...shown.map(({ shade, value, choose }) => element('li', swatch(colourOf(shade)),
      choose ? button('button.link', choose, shade.name) : shade.name, element('b', formatShare(value, all))))));
}

/** @param {Selection} selection */
function splits({ model, sums, profile: { sites, labels, view, endsInClasses } }) {
  if (model.data.diff || view.exact || endsInClasses || sums.all === 0) return [];
  const byShade = new Map(Object.values(SHADES).map((shade) => [shade, 0]));
  sums.bySite.forEach((value, site) => {
    const shade = shadeOf(labels[sites.label[site]], sites.mode[site]);
    byShade.set(shade, (byShade.get(shade) ?? 0) + value);
  });
  if (byShade.get(SHADES.other) === sums.all) return [];
  return [view.hasStates
    ? splitBar('What the threads were doing', STATE_SHADES.map((shade, state) =>
      ({ shade, value: sums.byState[state], choose: () => model.set({ state: STATES[state] }) })), sums.all)
    : splitBar('The kind of code that was running', [...byShade].map(([shade, value]) => ({ shade, value })), sums.all)];
}

/**
 * @param {Selection} selection
 * @param {Finding} finding
 */
function card({ model }, { title, text, evidence, worrying }) {
  return element(worrying ? 'article.finding.worrying' : 'article.finding',
    element('h3', title), element('p.quiet', text),
    element('ul.bars', ...evidence.map(({ fraction, figure, what, leadsTo }) =>
      element('li', meter(fraction, figure), button('button.link', () => model.set({ zoom: '', inverted: '', search: '', sort: '', window: '', ...leadsTo }), what)))));
}

/** @param {Selection} selection */
export function showSummary(selection) {
  const facts = [...selection.profile.view.facts, ...thinning(selection)].filter(({ topic }) => topic !== 'Command');
  byId('lead').replaceChildren(element('h2', headline(selection)), ...verdict(selection), ...splits(selection));
  byId('findings').replaceChildren(...findingsOf(selection).map((finding) => card(selection, finding)));
  byId('facts').replaceChildren(...facts.map(({ topic, text, worrying }) =>
    element(worrying ? 'div.worrying' : 'div', element('dt', topic), element('dd', visible(text)))));
}
