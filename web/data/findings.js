// What stands out in a selection, each with its evidence.
import { element, nameElement, swatch } from '../ui/dom.js';
import { groupBy, timeIn, timeWithin, windowsOf } from './timeline_events.js';
import { colourOfText } from '../ui/palette.js';
import { MODES, STATES } from './profile.js';
import { CallNode } from './trees.js';
import { formatCount, formatMoment, formatPoints, formatShare, formatTime, formatValue, splitName, visible } from '../ui/wording.js';

/** @import { TimelineEvent } from './timeline_events.js' */
/** @import { Changes } from './model.js' */
/** @import { Selection } from './selection.js' */

/**
 * @typedef {{ fraction: number, figure: string, what: string | Node, leadsTo: Changes }} Evidence
 * @typedef {{ title: string, text: string, evidence: Evidence[], worrying?: boolean }} Finding
 */

const EVIDENCE = 5;
const WORTH_A_WORD = 0.02;
const WORRYING = 0.15;

/** HotSpot's names for its threads. */
const COLLECTORS = /^(GC Thread|GC task thread|G1 |ParGC|Gang worker|CMS |Z(Worker|Driver|Director|Stat|Un)|XWorker|Shenandoah)/;
const COMPILERS = /^(C[12] Compiler|JVMCI)/;

/** @param {number} fraction */
function roughly(fraction) {
  return `${(100 * fraction).toFixed(fraction < 0.1 ? 1 : 0)}%`;
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => number} sizeOf
 */
function largest(items, sizeOf) {
  return [...items].filter((item) => sizeOf(item) > 0).sort((a, b) => sizeOf(b) - sizeOf(a)).slice(0, EVIDENCE);
}

/**
 * @param {Selection} selection
 * @param {Float64Array} values by label
 * @returns {Evidence[]}
 */
function functionEvidence(selection, values) {
  return largest(values.keys(), (label) => values[label]).map((label, _, [first]) => ({
    fraction: values[label] / values[first],
    figure: selection.share(values[label]),
    what: nameElement(selection.profile.labels[label]),
    leadsTo: { tab: 'functions', function: label },
  }));
}

/**
 * @param {Selection} selection
 * @param {TimelineEvent[]} spans
 * @returns {Evidence[]}
 */
function spanEvidence({ model }, spans) {
  return largest(spans, ({ start, end }) => end - start).map((span, _, [first]) => ({
    fraction: timeIn([span]) / timeIn([first]),
    figure: formatTime(timeIn([span])),
    what: element('span.name', swatch(colourOfText(span.name.text)), element('span.own', visible(span.name.text)),
      element('span.scope', `\u00a0at ${formatMoment(span.start, 1e6)} in ${visible(model.timelineEvents.threadName(span.thread))}`)),
    leadsTo: { tab: 'flame', ...model.filterFor(span) },
  }));
}

/**
 * The share of the threads whose names fit.
 * @param {Selection} selection
 * @param {RegExp} pattern
 */
function threadsLike(selection, pattern) {
  const { sums, model: { timelineEvents } } = selection;
  const found = [...sums.byThread].filter(([thread]) => pattern.test(timelineEvents.threads[thread].name));
  /** @type {Evidence[]} */
  const evidence = largest(found, ([, value]) => value).map(([thread, value], _, [[, first]]) => ({
    fraction: value / first,
    figure: selection.share(value),
    what: visible(timelineEvents.threadName(thread)),
    leadsTo: { tab: 'flame', thread: timelineEvents.threads[thread].tid },
  }));
  const counts = !selection.profile.view.hasStates && !selection.threads;
  return { share: counts ? found.reduce((sum, [, value]) => sum + value, 0) / sums.all || 0 : 0, evidence };
}

/**
 * The own values, by label, of the sites that pass a test.
 * @param {Selection} selection
 * @param {(kind: string, mode: string) => boolean} test
 */
function selvesWhere({ sums, profile: { sites, labels } }, test) {
  const values = new Float64Array(labels.length);
  sums.bySite.forEach((value, site) => {
    if (test(labels[sites.label[site]].kind, MODES[sites.mode[site]])) values[sites.label[site]] += value;
  });
  return { values, share: values.reduce((a, b) => a + b) / sums.all || 0 };
}

/** @typedef {(selection: Selection) => Finding | undefined} Finder */

/** @type {Finder} */
function hottestFunctions(selection) {
  const { labels } = selection.profile;
  const selves = selection.sums.selves().map((value, label) => (['unsampled', 'marker'].includes(labels[label].kind) ? 0 : value));
  const [first] = largest(selves.keys(), (label) => selves[label]);
  if (first === undefined || selection.profile.endsInClasses) return undefined;
  const share = selves[first] / selection.sums.all;
  return {
    title: share < 0.05 ? `The largest function has only ${roughly(share)} by itself`
      : `${splitName(labels[first])[1]} has ${roughly(share)} by itself`,
    text: 'The functions with the largest own share, without what they call.',
    evidence: functionEvidence(selection, selves),
  };
}

/** @type {Finder} */
function hottestPath(selection) {
  const { sums, profile: { labels } } = selection;
  const path = [];
  for (let node = new CallNode(sums); ;) {
    const [next] = largest(node.children(), ({ label, total }) => (labels[label].kind === 'unsampled' || labels[label].text === '[hidden]' ? 0 : total));
    if (!next || (path.length > 0 && next.total < Math.max(0.1 * sums.all, 0.2 * node.total))) break;
    path.push(node = next);
  }
  if (path.length < 2) return undefined;
  const last = path[path.length - 1];
  return {
    title: `One path, down to ${splitName(labels[last.label])[1]}, has ${roughly(last.total / sums.all)}`,
    text: path.length > EVIDENCE ? `The last ${EVIDENCE} of its ${formatCount(path.length, 'frames')}, each with what it calls.`
      : 'Its frames from the first, each with what it calls.',
    evidence: path.slice(-EVIDENCE).map((node) => ({
      fraction: node.total / sums.all,
      figure: selection.share(node.total),
      what: nameElement(labels[node.label], node.mode),
      leadsTo: { tab: 'flame', inverted: '', zoom: node.key },
    })),
  };
}

/** @type {Finder} */
function collection(selection) {
  const pauses = selection.timelineEvents('gc');
  const { share, evidence } = threadsLike(selection, COLLECTORS);
  if (pauses.length === 0) {
    return share < WORTH_A_WORD ? undefined : {
      title: `Garbage collection takes ${roughly(share)}`,
      text: 'That is the collector’s threads. Allocate less, or enlarge the heap.',
      evidence,
      worrying: share >= WORRYING,
    };
  }
  const selected = selection.anyWindows.reduce((sum, time, i) => sum + (i % 2 ? time : -time), 0);
  const { pauses: counted = 0, pauseTime = 0 } = selection.model.data;
  const lacksSome = counted > selection.model.timelineEvents.of('gc').length;
  const [count, paused] = lacksSome && !selection.isFiltered ? [counted, pauseTime] : [pauses.length,
    selection.timeIn(pauses)];
  const fraction = Math.min(paused / selected, 1);
  return {
    title: `Garbage collection stops the program for ${lacksSome && selection.isFiltered ? 'at least ' : ''}${
      roughly(fraction)} of the time`,
    text: `${formatCount(count, 'pauses')}, ${formatTime(paused)} in all${
      share ? `; the collector’s threads have ${roughly(share)} of the profile` : ''}. Waits for safepoints and stalls come on top, and -e auto records those. The longest:`,
    evidence: spanEvidence(selection, pauses),
    worrying: fraction >= WORRYING,
  };
}

/** @type {Finder} */
function compilation(selection) {
  const { share, evidence } = threadsLike(selection, COMPILERS);
  return share < WORTH_A_WORD ? undefined : {
    title: `The JIT compilers take ${roughly(share)}`,
    text: 'If their rows on the timeline die down, that is warm-up. To leave it out, drag over a later part.',
    evidence,
  };
}

/** @type {Finder} */
function interpretation(selection) {
  const { values, share } = selvesWhere(selection, (kind, mode) => kind === 'java' && mode === 'interpreter');
  return share < WORTH_A_WORD ? undefined : {
    title: `${roughly(share)} is still in the interpreter`,
    text: 'These methods were not compiled yet, or their code was thrown away. One that stays here may be too large to compile.',
    evidence: functionEvidence(selection, values),
    worrying: share >= WORRYING,
  };
}

/** @type {Finder} */
function kernelTime(selection) {
  const { values, share } = selvesWhere(selection, (kind) => kind === 'kernel');
  return share < 0.1 || selection.profile.view.hasStates ? undefined : {
    title: `${roughly(share)} is in the kernel`,
    text: 'System calls, page faults and scheduling. A function’s callers show who asks for it.',
    evidence: functionEvidence(selection, values),
  };
}

/** @type {Finder} */
function starvation(selection) {
  const { model, sums } = selection;
  const spans = groupBy(selection.timelineEvents('state'), ({ name }) => name.text);
  const whole = !selection.isFiltered;
  const [running, runnable] = ['running', 'runnable'].map((state) => {
    const some = spans.get(state) ?? [];
    if (selection.profile.view.hasStates) return sums.byState[STATES.indexOf(state)];
    return whole ? some[0]?.name.total ?? 0 : selection.timeIn(some);
  });
  const share = runnable / (running + runnable);
  if (!(share >= 0.1) || selection.states) return undefined;
  const waits = [...groupBy(spans.get('runnable') ?? [], ({ thread }) => thread)].map(([thread, some]) => [thread, selection.timeIn(some)]);
  return {
    title: `Threads that could run wait for a CPU ${roughly(share)} of the time`,
    text: 'More threads were ready than there were CPUs for them.',
    evidence: largest(waits, ([, time]) => time).map(([thread, time], _, [[, first]]) => ({
      fraction: time / first,
      figure: formatTime(time),
      what: visible(model.timelineEvents.threadName(thread)),
      leadsTo: { tab: 'timeline', thread: model.timelineEvents.threads[thread].tid },
    })),
    worrying: share >= 0.25,
  };
}

/** @type {Finder} */
function slowestTasks(selection) {
  const tasks = selection.timelineEvents('task', 'overlapped', 'frame', 'event').filter(({ unfinished }) => !unfinished);
  const [slowest] = largest(tasks, ({ start, end }) => end - start);
  const runs = tasks.filter(({ name }) => name === slowest.name);
  const [count, total] = selection.isFiltered || !slowest ? [runs.length, timeIn(runs)] : [slowest.name.count, slowest.name.total];
  return slowest && {
    title: `The slowest task, ${visible(slowest.name.text)}, took ${formatTime(timeIn([slowest]))}`,
    text: `On average, its ${formatCount(count, 'runs')} took ${
      formatTime(total / count)}. Choose one to see only its samples.`,
    evidence: spanEvidence(selection, tasks),
  };
}

/** @type {Finder} */
function contention(selection) {
  const { model, model: { timelineEvents } } = selection;
  const [worst] = largest(groupBy(selection.timelineEvents('wait'), ({ name }) => name), ([, spans]) => selection.timeIn(spans));
  if (!worst) return undefined;
  const [name, waits] = worst;
  const waited = windowsOf(waits, selection.from, selection.to);
  const holders = [...groupBy(timelineEvents.of('hold').filter((hold) => hold.name.text === name.text), ({ thread }) => thread)]
    .map(([thread, holds]) => ({ thread, holds, time: holds.reduce((sum, hold) => sum + timeWithin(hold, waited), 0) }));
  const evidence = largest(holders, ({ time }) => time).map(({ thread, holds, time }, _, [first]) => ({
    fraction: time / first.time,
    figure: formatTime(time),
    what: visible(timelineEvents.threadName(thread)),
    leadsTo: { tab: 'flame', task: holds[0].name.id, thread: model.timelineEvents.threads[thread].tid },
  }));
  return {
    title: `The most contended lock is ${visible(name.text)}`,
    text: `${formatCount(waits.length, 'waits')} took ${formatTime(selection.timeIn(waits))}. ${
      evidence.length ? 'Who held it meanwhile:' : 'Its holder was not recorded. The longest:'}`,
    evidence: evidence.length ? evidence : spanEvidence(selection, waits),
  };
}

/**
 * The program's own methods that lie nearest above the classes: not the JDK's, if a stack has others.
 * @param {Selection} selection of one of CLASS_EVENTS
 * @param {(text: string) => boolean} isWanted a class
 * @returns {Evidence[]}
 */
function methodEvidence({ sums, profile }, isWanted) {
  const { labels, label, parent, leafBox, leafSite, sites } = profile;
  const isOwn = labels.map((each) => each.kind === 'java' && each.isOwn);
  const wanted = labels.map(({ text }) => isWanted(text));
  const values = new Float64Array(labels.length);
  let all = 0;
  sums.byLeaf.forEach((value, leaf) => {
    if (value === 0 || !wanted[sites.label[leafSite[leaf]]]) return;
    const nearest = profile.isCut(leaf) ? leafBox[leaf] : parent[leafBox[leaf]];
    let box = nearest;
    while (box > 0 && !isOwn[label[box]]) box = parent[box];
    values[label[box || nearest]] += value;
    all += value;
  });
  values[0] = 0;
  return largest(values.keys(), (id) => values[id]).map((id, _, [first]) => ({
    fraction: values[id] / values[first],
    figure: formatShare(values[id], all),
    what: nameElement(labels[id]),
    leadsTo: { tab: 'functions', event: profile.view.event, metric: '', zoom: '', function: id },
  }));
}

/** @param {Selection | undefined} selection of one of CLASS_EVENTS */
function largestClass(selection) {
  if (!selection?.sums.all) return undefined;
  const selves = selection.sums.selves();
  const [id] = largest(selves.keys(), (label) => selves[label]);
  return { selection, label: selection.profile.labels[id], value: selves[id], all: selection.sums.all };
}

/** @type {Finder} */
function javaContention({ companions }) {
  const worst = largestClass(companions.get('lock'));
  if (!worst) return undefined;
  const { selection, label, value, all } = worst;
  const [holding, waiting] = [companions.get('holders'), selection]
    .map((side) => (side ? methodEvidence(side, (text) => text === label.text) : []));
  const [waited, total] = [value, all].map((amount) => formatTime(amount * (selection.profile.view.interval || 1)));
  return {
    title: `The most contended lock is of the class ${splitName(label)[1]}`,
    text: `Threads waited ${waited} for that class, of ${total} for all locks. ${
      holding.length ? 'Where its holder was meanwhile:' : 'Its holder was not seen. Where they waited:'}`,
    evidence: holding.length ? holding : waiting,
  };
}

/**
 * @param {string} event
 * @param {string} verb
 * @returns {Finder}
 */
function memory(event, verb) {
  return ({ companions }) => {
    const most = largestClass(companions.get(event));
    return most && {
      title: `${formatValue(most.all, most.selection.profile.view.metric)} ${verb}, ${
        roughly(most.value / most.all)} of it as ${splitName(most.label)[1]}`,
      text: 'An estimate from samples. All classes together, by the method that allocated them itself or through the JDK:',
      evidence: methodEvidence(most.selection, () => true),
    };
  };
}

/**
 * @param {Selection} selection
 * @returns {Finding[]}
 */
function changeFindings({ model }) {
  const real = model.changes.filter((row) => row.significant && !row.passes_on).sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  return [1, -1].flatMap((sign) => {
    const some = real.filter(({ change }) => change * sign > 0);
    return some.length === 0 ? [] : {
      title: `${formatCount(some.length, 'functions')} ${sign > 0 ? 'grew' : 'shrank'}`,
      text: `In points of the ${model.data.diff?.by === 'total' ? 'share with callees' : 'own share'}, beyond noise at 95% confidence.`,
      evidence: some.slice(0, 2 * EVIDENCE).map((row) => ({
        fraction: row.change / some[0].change,
        figure: formatPoints(row.change),
        what: visible(`${row.name}${row.withCallees ? ', with its callees' : ''}${row.under ? `, under ${row.under}` : ''}`),
        leadsTo: model.linkTo(row),
      })),
      worrying: sign > 0,
    };
  });
}

/**
 * Those of `pinspect explain`, which are about the whole recording.
 * @param {Selection} selection
 * @returns {Finding[]}
 */
function explained({ model, isFiltered }) {
  return (isFiltered ? [] : model.data.findings ?? []).map(({ title, evidence, problem, role, functions, percents, advice, event }) => ({
    title,
    text: `${evidence} ${advice}${functions.length ? ` These ${role}:` : ''}`,
    evidence: functions.map((name, i) => ({
      fraction: percents[i] / 100,
      figure: percents[i] ? roughly(percents[i] / 100) : 'cause',
      what: visible(name),
      leadsTo: { tab: 'flame', event, metric: '', search: `"${name}"` },
    })),
    worrying: problem,
  }));
}

/** @type {Finder} */
function accounted({ model: { data: { account } }, isFiltered }) {
  return isFiltered || !account ? undefined : {
    title: `The chosen tasks take ${formatTime(account.ns)} a run`,
    text: `Where the time of ${formatCount(account.runs, 'runs')} went${
      account.faster_runs ? `, and in brackets that of the ${formatCount(account.faster_runs, 'faster runs')}` : ''}:`,
    evidence: account.parts.map(({ part, ns, faster_ns: faster, code, holder }) => ({
      fraction: ns / account.ns,
      figure: formatTime(ns),
      what: visible(`${part}${account.faster_runs ? ` (${formatTime(faster)})` : ''}${code ? `: ${code}` : ''}${holder ? `, held by ${holder}` : ''}`),
      leadsTo: { tab: 'flame', event: 'wall', metric: '', search: code ? `"${code.split(' < ')[0]}"` : '' },
    })),
  };
}

/** @param {Selection} selection */
export function findingsOf(selection) {
  if (selection.model.data.diff) return changeFindings(selection);
  const causes = explained(selection);
  // From one event alone, these could point away from the cause.
  const isExplained = causes.some(({ worrying }) => worrying) || (causes.length > 0 && selection.model.data.seesAllCauses);
  const guesses = isExplained ? [] : [collection, starvation, interpretation, compilation];
  return [...causes, ...[accounted, hottestFunctions, hottestPath, slowestTasks, contention, javaContention, memory('alloc', 'were allocated'),
    memory('live', 'are still live'), ...guesses, kernelTime].flatMap((find) => find(selection) ?? [])];
}
