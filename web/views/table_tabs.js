// The tabs that are tables: functions, lines, tasks, and the changes of a diff.
import { button, byId, element, meter, nameElement, swatch } from '../ui/dom.js';
import { groupBy, TASK_KINDS, timeIn } from '../data/timeline_events.js';
import { colourOfText, homeOf, shadeOf } from '../ui/palette.js';
import { showTable } from '../ui/table.js';
import { formatCount, formatPoints, formatShare, formatTime, matcherFor, visible } from '../ui/wording.js';

/** @import { Selection } from '../data/model.js' */
/** @import { TableColumn } from '../ui/table.js' */

const NEIGHBOURS = 12;

/**
 * A share with its bar, and the amount.
 * @template Row
 * @param {Selection} selection
 * @param {string} title
 * @param {(row: Row) => number} key
 * @param {Row[]} rows
 * @returns {TableColumn<Row>[]}
 */
function valueColumns(selection, title, key, rows) {
  const greatest = rows.reduce((most, row) => Math.max(most, key(row)), 0);
  return [
    { title, key, cell: (row) => meter(key(row) / greatest, key(row) ? selection.share(key(row)) : '–') },
    { title: '', style: 'amount', cell: (row) => (key(row) ? selection.amount(key(row)) : '') },
  ];
}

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
function hotLines(selection, isWanted) {
  const { sites, labels } = selection.profile;
  const used = placesIn(selection).filter(({ label }) => isWanted(label)).sort((a, b) => b.value - a.value);
  return [...groupBy(used, ({ label, site }) => `${label}:${sites.position[site]}`).values()].map((parts) => {
    const [{ label, site }] = parts;
    const [{ kind }, position] = [labels[label], sites.position[site]];
    const place = kind === 'java' ? `line ${position || 'unknown'}` : `+0x${position.toString(16)}`;
    return { label, mode: sites.mode[site], place: ['other', 'marker', 'unsampled'].includes(kind) ? '' : place,
      value: parts.reduce((sum, { value }) => sum + value, 0) };
  }).sort((a, b) => b.value - a.value);
}

/**
 * @param {Selection} selection
 * @param {number} label
 * @param {number} self
 * @param {number} total
 */
function functionDetails(selection, label, self, total) {
  const { model, profile: { labels } } = selection;
  const [callers, callees] = selection.sums.neighbours(label);
  /** @type {(title: string, whole: number, rows: { value: number, what: HTMLElement }[], count: number) => HTMLElement} */
  const list = (title, whole, rows, count) => element(`section.${title.toLowerCase()}`,
    element('h3', title),
    element('ul.bars', ...rows.map(({ value, what }) => element('li', meter(value / whole, selection.share(value)), what))),
    element('p.quiet', count ? (count > rows.length ? `and ${formatCount(count - rows.length)} more` : '') : 'None.'));
  /** @type {(title: string, others: typeof callers) => HTMLElement} */
  const links = (title, others) => list(title, total, others.slice(0, NEIGHBOURS).map((other) => ({
    value: other.value,
    what: button('button.link', () => model.set({ function: other.label }), nameElement(labels[other.label])),
  })), others.length);
  const lines = hotLines(selection, (each) => each === label);

  return [
    element('h2', visible(labels[label].text)),
    element('p.quiet', `Self: ${selection.describe(self)} · Total: ${selection.describe(total)}`),
    links('Callers', callers),
    links('Callees', callees),
    list('Lines', self || total, lines.slice(0, NEIGHBOURS).map(({ value, place, mode }) =>
      ({ value, what: element('span', place, ' ', element('span.quiet', shadeOf(labels[label], mode).name)) })), lines.length),
  ];
}

/** @param {Selection} selection */
export function showFunctions(selection) {
  const { model, marked, sums, profile: { labels } } = selection;
  const [selves, totals] = [sums.selves(), sums.totals()];
  const rows = [...labels.keys()].filter((label) => label > 0 && totals[label] > 0 && (!marked || marked[label]))
    .sort((a, b) => totals[b] - totals[a]);
  const named = Number(model.get('function'));
  const chosen = named > 0 && named < labels.length ? named
    : rows.reduce((best, label) => (selves[label] > selves[best] ? label : best), rows[0]);

  showTable(byId('rows'), model, {
    rows,
    columns: [
      ...valueColumns(selection, 'Self', (label) => selves[label], rows),
      ...valueColumns(selection, 'Total', (label) => totals[label], rows),
      { title: 'Function', style: 'text', key: (label) => labels[label].text, cell: (label) => nameElement(labels[label]) },
      { title: 'In', style: 'remark', key: (label) => homeOf(labels[label]),
        cell: (label) => (labels[label].kind === 'java' ? 'Java' : visible(labels[label].module || labels[label].kind)) },
    ],
    choose: (label) => model.set({ function: label }, true),
    isChosen: (label) => label === chosen,
  });
  byId('aside').hidden = !chosen;
  if (chosen) byId('aside').replaceChildren(...functionDetails(selection, chosen, selves[chosen], totals[chosen]));
}

/** @param {Selection} selection */
export function showLines(selection) {
  const { model, marked, profile: { labels } } = selection;
  const rows = hotLines(selection, (label) => !marked || marked[label]);
  showTable(byId('rows'), model, {
    rows,
    columns: [
      ...valueColumns(selection, 'Self', ({ value }) => value, rows),
      { title: 'Where', style: 'place', cell: ({ place }) => place },
      { title: 'Function', style: 'text', key: ({ label }) => labels[label].text,
        cell: ({ label, mode }) => nameElement(labels[label], mode) },
      { title: 'Mostly', style: 'remark', key: ({ label, mode }) => shadeOf(labels[label], mode).name,
        cell: ({ label, mode }) => shadeOf(labels[label], mode).name },
    ],
    choose: ({ label }) => model.set({ tab: 'functions', function: label, sort: '' }),
  });
}

/** @param {Selection} selection */
export function showTasks(selection) {
  const { model } = selection;
  const matches = matcherFor(model.get('search'));
  const whole = selection.thread < 0 && selection.to === Infinity;
  const rows = [...groupBy(selection.timelineEvents(...TASK_KINDS), ({ name }) => name)]
    .filter(([name]) => matches(name.text))
    .map(([name, spans]) => ({
      name,
      count: whole ? name.count : spans.length,
      total: whole ? name.total : timeIn(spans),
      longest: spans.reduce((most, { start, end }) => Math.max(most, end - start), 0),
    }));
  const greatest = rows.reduce((most, { total }) => Math.max(most, total), 0);
  showTable(byId('rows'), model, {
    rows,
    columns: [
      { title: 'Time', key: ({ total }) => total, cell: ({ total }) => meter(total / greatest, formatTime(total)) },
      { title: 'Count', key: ({ count }) => count, cell: ({ count }) => formatCount(count) },
      { title: 'Mean', key: ({ total, count }) => total / count, cell: ({ total, count }) => formatTime(total / count) },
      { title: 'Longest', key: ({ longest }) => longest, cell: ({ longest }) => formatTime(longest) },
      { title: 'Task', style: 'text', key: ({ name }) => name.text,
        cell: ({ name }) => element('span.name', swatch(colourOfText(name.text)), element('span.own', visible(name.text))) },
      { title: 'Domain', style: 'remark', key: ({ name }) => name.domain, cell: ({ name }) => visible(name.domain) },
      { title: 'Kind', style: 'remark', key: ({ name }) => name.kind, cell: ({ name }) => name.kind },
    ],
    choose: ({ name }) => model.set({ task: name === selection.task ? '' : name.id }),
    isChosen: ({ name }) => name === selection.task,
  });
}

/**
 * A confidence interval beside zero.
 * @param {number[]} points the low end, the estimate and the high end
 * @param {number} reach the points from zero to either edge
 */
function intervalBar([low, change, high], reach) {
  const bar = element('span.interval', element('i'), element('b'));
  for (const [name, points] of Object.entries({ low, change, high })) {
    bar.style.setProperty(`--${name}`, `${50 + 50 * points / reach}%`);
  }
  return bar;
}

/** @param {Selection} selection */
export function showChanges({ model, profile }) {
  const matches = matcherFor(model.get('search'));
  const all = model.data.diff?.functions ?? [];
  const reach = all.reduce((most, { low, high }) => Math.max(most, -low, high), 0);
  const labels = new Map(profile.labels.map((label) => [label.text, label]));
  /** @type {(row: typeof all[0], content: string | Node) => HTMLElement} */
  const tinted = ({ significant, change }, content) =>
    element(`span.${significant ? (change > 0 ? 'grew' : 'shrank') : 'quiet'}`, content);
  showTable(byId('rows'), model, {
    rows: all.filter(({ name }) => matches(name)),
    columns: [
      { title: 'Change', key: ({ change, significant }) => Math.abs(change) + (significant ? 100 : 0),
        cell: (row) => tinted(row, formatPoints(row.change)) },
      { title: '95% interval', style: 'plot', cell: (row) => tinted(row, intervalBar([row.low, row.change, row.high], reach)) },
      { title: '', style: 'span', cell: ({ low, high }) => `${formatPoints(low)} to ${formatPoints(high)}` },
      { title: 'Before', key: ({ before }) => before, cell: ({ before }) => formatShare(before, 100) },
      { title: 'After', key: ({ after }) => after, cell: ({ after }) => formatShare(after, 100) },
      { title: 'Function', style: 'text', key: ({ name }) => name,
        cell: ({ name }) => nameElement(labels.get(name) ?? { text: name, kind: 'other', module: '' }) },
      { title: 'Verdict', style: 'remark',
        cell: (row) => tinted(row, row.significant ? (row.change > 0 ? 'grew' : 'shrank') : 'may be noise') },
    ],
    choose: ({ name }) => model.set({ tab: 'flame', search: name }),
  });
}
