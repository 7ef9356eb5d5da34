// The tabs that are tables: functions, lines, tasks, and the changes of a diff.
import { byId, element, meter, nameElement, swatch } from '../ui/dom.js';
import { functionDetails, taskDetails } from './details.js';
import { hotLines, sourceOf } from '../data/lines.js';
import { openMenu } from './menu.js';
import { groupBy, TASK_KINDS, timeIn, timeWithin } from '../data/timeline_events.js';
import { colourOfText, homeOf, shadeOf } from '../ui/palette.js';
import { showTable } from '../ui/table.js';
import { formatCount, formatPoints, formatShare, formatTime, matcherFor, visible } from '../ui/wording.js';

/** @import { Selection } from '../data/selection.js' */
/** @import { Change } from '../data/pack.js' */
/** @import { TableColumn } from '../ui/table.js' */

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

/** @param {Selection} selection */
export function showFunctions(selection) {
  const { model, marked, sums, profile: { labels } } = selection;
  const [selves, totals] = [sums.selves(), sums.totals()];
  const rows = [...labels.keys()].filter((label) => label > 0 && totals[label] > 0 && (!marked || marked[label]))
    .sort((a, b) => totals[b] - totals[a]);
  const named = Number(model.get('function'));
  const before = selection.other?.selves();
  const changeOf = (/** @type {number} */ label) => 100 * (selves[label] / sums.all - ((before?.[label] ?? 0) / (selection.other?.all ?? 1) || 0));
  const chosen = Number.isInteger(named) && named > 0 && named < labels.length ? named
    : rows.reduce((best, label) => (selves[label] > selves[best] ? label : best), rows[0]);

  showTable(byId('rows'), model, {
    rows,
    columns: [
      ...valueColumns(selection, 'Self', (label) => selves[label], rows),
      ...valueColumns(selection, 'Total', (label) => totals[label], rows),
      ...(before ? [{ title: 'Self change', key: changeOf, cell: (/** @type {number} */ label) => formatPoints(changeOf(label)) }] : []),
      { title: 'Function', style: 'text', key: (label) => labels[label].text, cell: (label) => nameElement(labels[label]) },
      { title: 'In', style: 'remark', key: (label) => homeOf(labels[label]),
        cell: (label) => (labels[label].kind === 'java' ? 'Java' : visible(labels[label].module || labels[label].kind)) },
    ],
    choose: (label) => model.set({ function: label }, true),
    menu: (label, event) => openMenu(selection, label, event),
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
      ...(model.sources.size ? [{ title: 'Source', style: 'code', cell: (/** @type {typeof rows[0]} */ row) =>
        visible(sourceOf(selection, row.label).get(row.position)?.trim() ?? '') }] : []),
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
  const whole = !selection.threads && selection.to === Infinity;
  const rows = [...groupBy(selection.eventsInRange(...TASK_KINDS), ({ name }) => name)]
    .filter(([name]) => matches(name.text))
    .map(([name, spans]) => ({
      name,
      count: whole ? name.count : spans.length,
      spans,
      total: whole ? name.total : spans.reduce((sum, span) => sum + timeWithin(span, [selection.from, selection.to]), 0),
      mean: whole ? name.total / name.count : timeIn(spans) / spans.length,
      longest: spans.reduce((most, { start, end }) => Math.max(most, end - start), 0),
    }));
  const greatest = rows.reduce((most, { total }) => Math.max(most, total), 0);
  showTable(byId('rows'), model, {
    rows,
    caption: selection.to < Infinity ? 'Time is the part inside the range. The other columns are of the whole runs that touch it.' : '',
    columns: [
      { title: 'Time', key: ({ total }) => total, cell: ({ total }) => meter(total / greatest, formatTime(total)) },
      { title: 'Count', key: ({ count }) => count, cell: ({ count }) => formatCount(count) },
      { title: 'Mean', key: ({ mean }) => mean, cell: ({ mean }) => formatTime(mean) },
      { title: 'Longest', key: ({ longest }) => longest, cell: ({ longest }) => formatTime(longest) },
      { title: 'Task', style: 'text', key: ({ name }) => name.text,
        cell: ({ name }) => element('span.name', swatch(colourOfText(name.text)), element('span.own', visible(name.text))) },
      { title: 'Domain', style: 'remark', key: ({ name }) => name.domain, cell: ({ name }) => visible(name.domain) },
      { title: 'Kind', style: 'remark', key: ({ name }) => name.kind, cell: ({ name }) => name.kind },
    ],
    choose: ({ name }) => model.set({ task: name === selection.task ? '' : name.id }),
    isChosen: ({ name }) => name === selection.task,
  });
  const detailed = rows.find(({ name }) => name === selection.task) ?? rows[0];
  byId('aside').hidden = !detailed;
  if (detailed) byId('aside').replaceChildren(...taskDetails(selection, detailed.spans));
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

/** @param {Change} row */
function verdictOn(row) {
  if (!row.significant) return 'may be noise';
  return row.passes_on ? 'passes it on' : `${row.change > 0 ? 'grew' : 'shrank'}${row.withCallees ? ' with callees' : ''}`;
}

/** @param {Selection} selection */
export function showChanges({ model, profile }) {
  const matches = matcherFor(model.get('search'));
  const all = model.changes;
  const reach = all.reduce((most, { low, high }) => Math.max(most, -low, high), 0);
  const labels = new Map(profile.labels.map((label) => [label.text, label]));
  /** @type {(row: typeof all[0], content: string | Node) => HTMLElement} */
  const tinted = ({ significant, change }, content) =>
    element(`span.${significant ? (change > 0 ? 'grew' : 'shrank') : 'quiet'}`, content);
  showTable(byId('rows'), model, {
    rows: all.filter(({ name }) => matches(name)),
    caption: `Points of each function’s ${model.data.diff?.by === 'total' ? 'share with its callees, as in the flame graph.'
      : 'own share, unless the verdict says otherwise. A box of the flame graph counts the callees too.'}`,
    columns: [
      { title: 'Change', key: (row) => Math.abs(row.change) + (row.significant ? 100 : 0) + (row.significant && !row.passes_on ? 100 : 0),
        cell: (row) => tinted(row, formatPoints(row.change)) },
      { title: '95% interval', style: 'plot', cell: (row) => tinted(row, intervalBar([row.low, row.change, row.high], reach)) },
      { title: '', style: 'span', cell: ({ low, high }) => `${formatPoints(low)} to ${formatPoints(high)}` },
      { title: 'Before', key: ({ before }) => before, cell: ({ before }) => formatShare(before, 100) },
      { title: 'After', key: ({ after }) => after, cell: ({ after }) => formatShare(after, 100) },
      { title: 'Function', style: 'text', key: ({ name }) => name,
        cell: ({ name }) => nameElement(labels.get(name) ?? { text: name, kind: 'other', module: '' }) },
      { title: 'Verdict', style: 'outcome',
        cell: (row) => tinted(row, verdictOn(row)) },
    ],
    choose: (row) => model.set(model.linkTo(row)),
  });
}
