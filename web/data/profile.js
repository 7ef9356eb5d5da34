// The samples of one event, as src/read/html/stacks.c describes them, and sums over some of them.
import { firstAtLeast } from './pack.js';

/** @import { Column, ViewData } from './pack.js' */

/**
 * @typedef {{ text: string, kind: string, module: string, isOwn?: boolean }} Label
 * @typedef {{ thread: number, first: number, end: number }} Series one thread's samples
 *
 * @typedef {{ label: Column, position: Column, mode: Column }} Sites
 * @typedef {{ time: Float64Array, leaf: Column, value: Column, state: Column }} Samples
 *
 * @typedef {object} Parts
 * @property {Label[]} labels
 * @property {Column} rises the levels that each box lies above the previous one's children
 * @property {Column} label
 * @property {Column} mode
 * @property {Sites} sites
 * @property {Uint32Array} leafBox in order
 * @property {Column} leafSite
 * @property {Samples} samples one that a step has left out has the leaf after the last
 * @property {Series[]} series
 * @property {boolean} [isFocused]
 *
 * @typedef {object} Filter
 * @property {(thread: number) => number[]} windows starts and ends in turn, in order
 * @property {number} [from]
 * @property {number} [to]
 * @property {number} [states] a bit for each that is wanted
 * @property {boolean} [ofTasks] the windows are those of tasks
 */

export const MODES = ['none', 'interpreter', 'c1', 'c2', 'jni', 'inlined'];
export const STATES = ['running', 'runnable', 'sleeping', 'disk', 'stopped', 'unknown'];
const RUNNABLE = STATES.indexOf('runnable');
/** A JVM's events whose last frame is the class of an object or a lock, and what they measure. */
export const CLASS_EVENTS = new Map([['alloc', 'allocation'], ['live', 'live objects'],
  ['lock', 'waiting for locks'], ['holders', 'waiting, charged to the locks’ holders'], ['exceptions', 'exceptions']]);

/**
 * @param {ViewData} view
 * @param {{ json: [string, string, string, number][], columns: Column[] }} unpacked
 * @returns {Parts}
 */
export function partsOf(view, { json, columns }) {
  const [rises, label, mode, siteLabel, sitePosition, siteMode, boxSteps, leafSite,
    threadSteps, timeSteps, leaf, value, state] = columns;
  const unknown = view.imported || !view.tick ? 'native' : undefined;
  /** @type {Label[]} */
  const labels = [
    { text: 'all', kind: 'group', module: '' },
    ...json.map(([text, kind, module, own]) => ({ text, kind: kind === unknown ? 'other' : kind, module, isOwn: own > 0 })),
    ...['[hidden]', '[left out]'].map((text) => ({ text, kind: 'marker', module: '' })),
  ];
  for (const id of view.endsInClasses ? siteLabel : []) if (labels[id].kind !== 'marker') labels[id].kind = 'class';

  const leafBox = new Uint32Array(leafSite.length);
  for (let i = 0, box = 0; i < boxSteps.length; i++) leafBox[i] = box += boxSteps[i];
  const time = new Float64Array(leaf.length);
  const tick = view.tick ?? 1;
  const series = [];
  for (let first = 0, end, thread = 0; first < time.length; first = end) {
    thread += threadSteps[first];
    time[first] = timeSteps[first] * tick;
    for (end = first + 1; end < time.length && threadSteps[end] === 0; end++) {
      time[end] = time[end - 1] + timeSteps[end] * tick;
    }
    series.push({ thread, first, end });
  }
  return { labels, rises, label, mode, sites: { label: siteLabel, position: sitePosition, mode: siteMode },
    leafBox, leafSite, samples: { time, leaf, value, state }, series };
}

/** A box is an index. Box 0 is the root, and a box's subtree is the range up to its `end`. */
export class Profile {
  /**
   * @param {ViewData} view
   * @param {Parts} parts
   */
  constructor(view, parts) {
    this.view = view;
    this.labels = parts.labels;
    this.endsInClasses = !!view.endsInClasses;
    this.isFocused = !!parts.isFocused;
    this.hiddenLabel = this.labels.length - 2;
    this.gapLabel = this.labels.length - 1;
    this.count = parts.label.length;
    this.label = parts.label;
    this.mode = parts.mode;
    this.depth = new Uint32Array(this.count);
    this.parent = new Uint32Array(this.count);
    this.end = new Uint32Array(this.count).fill(this.count);
    this.sites = parts.sites;
    this.leafSite = parts.leafSite;
    this.leafBox = parts.leafBox;
    this.samples = parts.samples;
    this.series = parts.series;
    this.#link(parts.rises);
  }

  /** @param {Column} rises */
  #link(rises) {
    const { depth, parent, end } = this;
    for (let box = 1; box < this.count; box++) {
      let above = box - 1;
      for (let rise = rises[box]; rise > 0; rise--) {
        end[above] = box;
        above = parent[above];
      }
      parent[box] = above;
      depth[box] = depth[above] + 1;
    }
  }

  /**
   * Whether the boxes between a leaf's box and its site were left out.
   * @param {number} leaf
   */
  isCut(leaf) {
    return this.label[this.leafBox[leaf]] !== this.sites.label[this.leafSite[leaf]];
  }
}

/**
 * Of `count` ticks, an interval apart and the last at `last`, those before a moment. This is the
 * rule of src/read/query/scan.c.
 * @param {number} moment
 * @param {number} last
 * @param {number} count
 * @param {number} interval
 */
function ticksBefore(moment, last, count, interval) {
  if (moment > last) return count;
  return moment === 0 || interval === 0 ? 0 : Math.max(count - 1 - Math.floor((last - moment) / interval), 0);
}

/** The sums of the samples that pass a filter. */
export class Sums {
  /** @type {Map<number, number>} */
  byThread = new Map();
  byState = new Float64Array(STATES.length);
  /** Time in a task whose stack was taken only after the task. */
  #stackless = 0;

  /**
   * @param {Profile} profile
   * @param {Filter} filter
   */
  constructor(profile, filter) {
    this.profile = profile;
    this.byLeaf = new Float64Array(profile.leafSite.length);
    this.bySite = new Float64Array(profile.sites.label.length);
    /** By box, with all below it. */
    this.total = new Float64Array(profile.count);

    for (const series of profile.series) {
      const sum = this.#add(series, filter);
      if (sum > 0) this.byThread.set(series.thread, sum);
    }
    this.#spread();
    this.all = this.total[0];
  }

  /**
   * A wait stands for intervals that end at its time, and each is in or out.
   * @param {Series} series
   * @param {Filter} filter
   */
  #add({ thread, first, end }, { windows: windowsOf, from = 0, to = Infinity, states = ~0, ofTasks }) {
    const { byLeaf, byState, profile } = this;
    const { time, leaf, value, state } = profile.samples;
    const interval = (profile.view.hasSpans && profile.view.interval) || 0;
    const windows = windowsOf(thread);
    const takesAll = !ofTasks && from === 0 && to === Infinity;
    const mayComeLate = ofTasks && profile.view.hasStates;
    let sum = 0;
    for (let i = windows.length ? firstAtLeast(time, from, first, end) : end; i < end; i++) {
      const last = time[i];
      if (!interval && last >= to) break;
      if (!(states >> state[i] & 1)) continue;
      let amount = takesAll ? value[i] : 0;
      let at = takesAll ? windows.length : firstAtLeast(windows, last - (value[i] - 1) * interval + 1, 0, windows.length) & ~1;
      for (; at < windows.length && windows[at] <= last; at += 2) {
        amount += Math.max(ticksBefore(Math.min(windows[at + 1], to), last, value[i], interval) -
          ticksBefore(Math.max(windows[at], from), last, value[i], interval), 0);
      }
      const isLate = mayComeLate && state[i] <= RUNNABLE && !(windows[at - 1] > last);
      if (isLate ? profile.isFocused : leaf[i] === byLeaf.length) continue;
      if (isLate) this.#stackless += amount;
      else byLeaf[leaf[i]] += amount;
      byState[state[i]] += amount;
      sum += amount;
    }
    return sum;
  }

  #spread() {
    const { byLeaf, bySite, total } = this;
    const { leafBox, leafSite, parent } = this.profile;
    for (let leaf = 0; leaf < byLeaf.length; leaf++) {
      total[leafBox[leaf]] += byLeaf[leaf];
      bySite[leafSite[leaf]] += byLeaf[leaf];
    }
    for (let box = total.length - 1; box > 0; box--) total[parent[box]] += total[box];
    total[0] += this.#stackless;
  }

  /**
   * The value of the samples that ended in a box.
   * @param {number} box
   */
  selfOf(box) {
    const { profile } = this;
    const { leafBox } = profile;
    let sum = 0;
    for (let leaf = firstAtLeast(leafBox, box, 0, leafBox.length); leafBox[leaf] === box; leaf++) {
      if (!profile.isCut(leaf)) sum += this.byLeaf[leaf];
    }
    return sum;
  }

  /** Each label's own value. */
  selves() {
    const selves = new Float64Array(this.profile.labels.length);
    this.bySite.forEach((value, site) => (selves[this.profile.sites.label[site]] += value));
    return selves;
  }

  /** Each label's value with its callees. A sample counts once, however deep a recursion is. */
  totals() {
    const { total, byLeaf, profile } = this;
    const { label, end, leafBox, leafSite, sites } = profile;
    const totals = new Float64Array(profile.labels.length);
    const insideUntil = new Uint32Array(totals.length);
    for (let box = 0, leaf = 0; box < total.length; box++) {
      if (box >= insideUntil[label[box]]) {
        totals[label[box]] += total[box];
        insideUntil[label[box]] = end[box];
      }
      for (; leaf < leafBox.length && leafBox[leaf] === box; leaf++) {
        const own = sites.label[leafSite[leaf]];
        if (box >= insideUntil[own]) totals[own] += byLeaf[leaf];
      }
    }
    return totals;
  }

  /**
   * The direct callers and callees of a label. As in `report --callers`, a recursion has the caller
   * of its outermost call, so the callers add up to the total. Label 0 stands for none.
   * @param {number} wanted
   */
  neighbours(wanted) {
    const { label, parent, end, leafBox, leafSite, sites, gapLabel } = this.profile;
    const sums = () => /** @type {Map<number, { value: number, until: number }>} */ (new Map());
    const [callers, callees] = [sums(), sums()];
    /** @type {(into: typeof callers, other: number, value: number, until?: number) => unknown} */
    const add = (into, other, value, until = 0) => into.set(other, { value: (into.get(other)?.value ?? 0) + value, until });
    for (let box = 0, leaf = 0, insideUntil = 0; box < label.length; box++) {
      const total = this.total[box];
      if (total > 0 && label[box] === wanted && box >= insideUntil) {
        add(callers, label[parent[box]], total);
        insideUntil = end[box];
      }
      if (total > 0 && box > 0 && label[parent[box]] === wanted && box >= (callees.get(label[box])?.until ?? 0)) {
        add(callees, label[box], total, end[box]);
      }
      for (; leafBox[leaf] === box; leaf++) {
        if (box >= insideUntil && this.byLeaf[leaf] > 0 && sites.label[leafSite[leaf]] === wanted) add(callers, gapLabel, this.byLeaf[leaf]);
      }
    }
    return [callers, callees].map((found) => [...found]
      .map(([other, { value }]) => ({ label: other, value })).sort((a, b) => b.value - a.value));
  }

  /**
   * The outermost boxes that have a marked label, the largest first.
   * @param {boolean[]} marked by label
   */
  matches(marked) {
    const { label, end } = this.profile;
    const boxes = [];
    for (let box = 0; box < label.length; box = marked[label[box]] || this.total[box] === 0 ? end[box] : box + 1) {
      if (marked[label[box]] && this.total[box] > 0) boxes.push(box);
    }
    return boxes.sort((a, b) => this.total[b] - this.total[a]);
  }

  /**
   * The value of the samples that have a marked label. Each counts once.
   * @param {boolean[]} marked by label
   * @param {number} [root] only under this box
   */
  matching(marked, root = 0) {
    const { label, end, leafBox, leafSite, sites } = this.profile;
    let sum = 0;
    for (let box = root, leaf = 0; box < end[root];) {
      if (marked[label[box]]) {
        sum += this.total[box];
        box = end[box];
        continue;
      }
      for (; leaf < leafBox.length && leafBox[leaf] <= box; leaf++) {
        if (leafBox[leaf] === box && marked[sites.label[leafSite[leaf]]]) sum += this.byLeaf[leaf];
      }
      box++;
    }
    return sum;
  }
}
