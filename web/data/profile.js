// The samples of one event, as src/read/html/stacks.c describes them, and sums over some of them.
import { firstAtLeast } from './pack.js';

/** @import { Column, ViewData } from './pack.js' */

/**
 * @typedef {{ text: string, kind: string, module: string }} Label
 * @typedef {{ thread: number, first: number, end: number }} Series one thread's samples
 *
 * @typedef {object} Filter
 * @property {(thread: number) => number[]} windows starts and ends in turn, in order
 * @property {number} [state]
 */

export const MODES = ['none', 'interpreter', 'c1', 'c2', 'jni', 'inlined'];
export const STATES = ['running', 'runnable', 'sleeping', 'disk', 'stopped', 'unknown'];
/** A JVM's events whose last frame is the class of an object or a lock, and what they measure. */
export const CLASS_EVENTS = new Map([['alloc', 'allocation'], ['live', 'live objects'],
  ['lock', 'waiting for locks'], ['holders', 'waiting, charged to the locks’ holders']]);

/** A box is an index. Box 0 is the root, and a box's subtree is the range up to its `end`. */
export class Profile {
  /** @type {Series[]} */
  series = [];

  /**
   * @param {ViewData} view
   * @param {{ json: [string, string, string][], columns: Column[] }} unpacked
   */
  constructor(view, { json, columns }) {
    const [rises, label, mode, siteLabel, sitePosition, siteMode, boxSteps, leafSite,
      threadSteps, timeSteps, leaf, value, state] = columns;
    const unknown = view.imported || !view.tick ? 'native' : undefined;
    this.view = view;
    /** @type {Label[]} */
    this.labels = [['all', 'group', ''], ...json, ['[left out]', 'marker', '']]
      .map(([text, kind, module]) => ({ text, kind: kind === unknown ? 'other' : kind, module }));
    this.endsInClasses = CLASS_EVENTS.has(view.event) && !view.imported;
    for (const id of this.endsInClasses ? siteLabel : []) this.labels[id].kind = 'class';
    this.gapLabel = this.labels.length - 1;
    this.count = label.length;
    this.label = label;
    this.mode = mode;
    this.depth = new Uint32Array(this.count);
    this.parent = new Uint32Array(this.count);
    this.end = new Uint32Array(this.count).fill(this.count);
    this.sites = { label: siteLabel, position: sitePosition, mode: siteMode };
    this.leafSite = leafSite;
    this.leafBox = new Uint32Array(leafSite.length);
    this.samples = { time: new Float64Array(leaf.length), leaf, value, state };

    this.#link(rises);
    for (let i = 0, box = 0; i < boxSteps.length; i++) this.leafBox[i] = box += boxSteps[i];
    this.#order(threadSteps, timeSteps);
  }

  /** @param {Column} rises the levels that each box lies above the previous one's children */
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
   * @param {Column} threadSteps
   * @param {Column} timeSteps
   */
  #order(threadSteps, timeSteps) {
    const { time } = this.samples;
    const tick = this.view.tick ?? 1;
    for (let first = 0, end, thread = 0; first < time.length; first = end) {
      thread += threadSteps[first];
      time[first] = timeSteps[first] * tick;
      for (end = first + 1; end < time.length && threadSteps[end] === 0; end++) {
        time[end] = time[end - 1] + timeSteps[end] * tick;
      }
      this.series.push({ thread, first, end });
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

/** The sums of the samples that pass a filter. */
export class Sums {
  /** @type {Map<number, number>} */
  byThread = new Map();
  byState = new Float64Array(STATES.length);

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
      const windows = filter.windows(series.thread);
      let sum = 0;
      for (let i = 0; i < windows.length; i += 2) {
        sum += this.#add(series, windows[i], windows[i + 1], filter.state);
      }
      if (sum > 0) this.byThread.set(series.thread, sum);
    }
    this.#spread();
    this.all = this.total[0];
  }

  /**
   * A sample with a state stands for intervals that end at its time, and each is in or out.
   * @param {Series} series
   * @param {number} from
   * @param {number} to
   * @param {number | undefined} wanted
   */
  #add({ first, end }, from, to, wanted) {
    const { byLeaf, byState, profile } = this;
    const { time, leaf, value, state } = profile.samples;
    const interval = profile.view.hasStates ? profile.view.interval : 0;
    let sum = 0;
    for (let i = firstAtLeast(time, from, first, end); i < end; i++) {
      let amount = value[i];
      if (interval && from > 0) amount = Math.min(amount, Math.floor((time[i] - from) / interval) + 1);
      if (time[i] >= to) amount = interval ? amount - Math.floor((time[i] - to) / interval) - 1 : 0;
      if (amount <= 0 && time[i] >= to) break;
      if (wanted !== undefined && state[i] !== wanted) continue;
      byLeaf[leaf[i]] += amount;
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
   * The direct callers and callees of a label, each with the value of the samples that have that call.
   * @param {number} wanted
   */
  neighbours(wanted) {
    const { label, parent, end } = this.profile;
    const sums = () => /** @type {Map<number, { value: number, until: number }>} */ (new Map());
    const [callers, callees] = [sums(), sums()];
    /** @type {(into: typeof callers, other: number, box: number) => void} */
    const count = (into, other, box) => {
      const { value, until } = into.get(other) ?? { value: 0, until: 0 };
      if (box >= until) into.set(other, { value: value + this.total[box], until: end[box] });
    };
    for (let box = 1; box < label.length; box++) {
      if (this.total[box] === 0 || parent[box] === 0) continue;
      if (label[box] === wanted) count(callers, label[parent[box]], box);
      if (label[parent[box]] === wanted) count(callees, label[box], box);
    }
    return [callers, callees].map((found) => [...found]
      .map(([other, { value }]) => ({ label: other, value })).sort((a, b) => b.value - a.value));
  }

  /**
   * The value of the samples that have a marked label. Each counts once.
   * @param {boolean[]} marked by label
   */
  matching(marked) {
    const { label, end, leafBox, leafSite, sites } = this.profile;
    let sum = 0;
    for (let box = 0, leaf = 0; box < label.length;) {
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
