// What stands beside a table: a function's callers, callees and lines, or a task's runs.
import { button, element, meter, nameElement } from '../ui/dom.js';
import { hotLines, sourceOf } from '../data/lines.js';
import { shadeOf } from '../ui/palette.js';
import { formatCount, formatMoment, formatTime, visible } from '../ui/wording.js';

/** @import { Selection } from '../data/selection.js' */
/** @import { TimelineEvent } from '../data/timeline_events.js' */

const AT_FIRST = 12;
const AT_ONCE = 200;
const CONTEXT_LINES = 2;

/**
 * @template Row
 * @param {string} title
 * @param {Row[]} rows
 * @param {(row: Row) => HTMLElement[]} cells
 */
function list(title, rows, cells) {
  const items = element('ul.bars');
  const more = button('button.link.quiet', () => show(AT_ONCE));
  /** @param {number} count */
  function show(count) {
    items.append(...rows.slice(items.children.length, items.children.length + count).map((row) => element('li', ...cells(row))));
    more.textContent = `and ${formatCount(rows.length - items.children.length)} more`;
    more.hidden = items.children.length === rows.length;
  }
  show(AT_FIRST);
  return element(`section.${title.toLowerCase()}`, element('h3', title), items, rows.length ? more : element('p.quiet', 'None.'));
}

/**
 * @param {Selection} selection
 * @param {number} label
 * @param {ReturnType<typeof hotLines>} lines
 */
function listing(selection, label, lines) {
  const values = new Map(lines.map(({ position, value }) => [position, value]));
  const near = [...sourceOf(selection, label)].filter(([line]) => lines.some(({ position }) => Math.abs(position - line) <= CONTEXT_LINES));
  const indent = Math.min(...near.map(([, text]) => text.search(/\S/)).filter((at) => at >= 0));
  return near.length === 0 ? [] : [element('section.source', element('h3', 'Source'), ...near.map(([line, text], i) => {
    const value = values.get(line) ?? 0;
    return element(i > 0 && near[i - 1][0] < line - 1 ? 'div.apart' : 'div', meter(value / lines[0].value, value ? selection.amount(value).replace(/ samples?$/, '') : ''),
      element('span.quiet', `${line}`), element('code', visible(text.slice(indent).replaceAll('\t', '    '))));
  }))];
}

/**
 * @param {Selection} selection
 * @param {number} label
 * @param {number} self
 * @param {number} total
 */
export function functionDetails(selection, label, self, total) {
  const { model, profile: { labels } } = selection;
  const [callers, callees] = selection.sums.neighbours(label);
  /** @type {(title: string, others: typeof callers) => HTMLElement} */
  const links = (title, others) => list(title, others, (other) => [meter(other.value / total, selection.share(other.value)),
    other.label ? button('button.link', () => model.set({ function: other.label }), nameElement(labels[other.label]))
      : element('span.quiet', 'none: it is the first frame')]);
  const lines = hotLines(selection, (each) => each === label);
  return [
    element('h2', visible(labels[label].text)),
    element('p.quiet', `Self: ${selection.describe(self)} · Total: ${selection.describe(total)}`),
    links('Callers', callers),
    links('Callees', callees),
    list('Lines', lines, ({ value, place, mode }) => [meter(value / (self || total), selection.share(value)),
      element('span', place, ' ', element('span.quiet', shadeOf(labels[label], mode).name))]),
    ...listing(selection, label, lines),
  ];
}

/**
 * @param {Selection} selection
 * @param {TimelineEvent[]} runs of one task
 */
export function taskDetails({ model }, runs) {
  const slowest = [...runs].sort((a, b) => (b.end - b.start) - (a.end - a.start));
  return [
    element('h2', visible(runs[0].name.text)),
    element('p.quiet', 'The slowest first. Choose one to see its samples.'),
    list('Runs', slowest, (run) => [
      meter((run.end - run.start) / (slowest[0].end - slowest[0].start), formatTime(run.end - run.start)),
      button('button.link', () => model.set({ tab: 'flame', zoom: '', ...model.filterFor(run) }),
        `at ${formatMoment(run.start, 1e6)} in ${visible(model.timelineEvents.threadName(run.thread))}${run.unfinished ? ', unfinished' : ''}`),
    ]),
  ];
}
