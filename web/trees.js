// The two trees that a flame graph can show. Each makes its nodes only when they are looked at.

/** @import { Sums } from './profile.js' */

/** @typedef {CallNode | CallerNode} TreeNode */

/** From the first frames down. `other` is the other side of a diff. */
export class CallNode {
  /** @type {CallNode[] | undefined} */
  #children;

  /**
   * @param {Sums} sums
   * @param {Sums} [other]
   * @param {number} [box]
   * @param {CallNode} [parent]
   */
  constructor(sums, other, box = 0, parent = undefined) {
    this.sums = sums;
    this.other = other;
    this.box = box;
    this.parent = parent;
    this.label = sums.profile.label[box];
    this.mode = sums.profile.mode[box];
    this.depth = sums.profile.depth[box];
    this.total = sums.total[box];
    this.otherTotal = other?.total[box] ?? 0;
  }

  get self() {
    return this.sums.selfOf(this.box);
  }

  /** Names it in the URL. */
  get key() {
    return this.box ? `${this.box}` : '';
  }

  /** @returns {CallNode[]} */
  children() {
    if (this.#children) return this.#children;
    const { sums, other, box } = this;
    const { end } = sums.profile;
    const children = [];
    for (let child = box + 1; child < end[box]; child = end[child]) {
      if (sums.total[child] > 0) children.push(new CallNode(sums, other, child, this));
    }
    return this.#children = children;
  }

  /**
   * The node with that key, or the nearest above it that has samples.
   * @param {string} key
   */
  find(key) {
    const { end } = this.sums.profile;
    const wanted = Number(key);
    /** @type {CallNode} */
    let node = this;
    for (let next; (next = node.children().find(({ box }) => box <= wanted && wanted < end[box]));) {
      node = next;
    }
    return node;
  }

  /**
   * The greatest depth of the nodes below it that have at least that value.
   * @param {number} least
   */
  deepest(least) {
    const { total, profile: { end, depth } } = this.sums;
    let deepest = 0;
    for (let box = this.box; box < end[this.box];) {
      if (total[box] >= least) deepest = Math.max(deepest, depth[box++]);
      else box = end[box];
    }
    return deepest;
  }
}

/** From the functions that samples ended in, to their callers. */
export class CallerNode {
  /** @type {CallerNode[] | undefined} */
  #children;
  /** @type {number[]} the leaves whose stacks go through it */
  #leaves = [];
  /** @type {number[]} for each the next box up, or its complement if a gap comes first */
  #next = [];
  total = 0;
  otherTotal = 0;
  mode = 0;
  #lead = 0;

  /**
   * @param {Sums} sums
   * @param {Sums} [other]
   * @param {number} [label]
   * @param {CallerNode} [parent]
   */
  constructor(sums, other, label = 0, parent = undefined) {
    this.sums = sums;
    this.other = other;
    this.label = label;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    if (!parent) [this.total, this.otherTotal] = [sums.all, other?.all ?? 0];
  }

  get self() {
    return this.depth === 1 ? this.total : 0;
  }

  get key() {
    const labels = [];
    for (let node = /** @type {CallerNode} */ (this); node.parent; node = node.parent) {
      labels.push(node.label);
    }
    return labels.reverse().join('.');
  }

  /**
   * @param {Map<number, CallerNode>} children
   * @param {number} label
   * @param {number} mode
   * @param {number} leaf
   * @param {number} next
   */
  #pass(children, label, mode, leaf, next) {
    const value = this.sums.byLeaf[leaf];
    let child = children.get(label);
    if (!child) children.set(label, child = new CallerNode(this.sums, this.other, label, this));
    child.total += value;
    if (this.other) child.otherTotal += this.other.byLeaf[leaf];
    child.#leaves.push(leaf);
    child.#next.push(next);
    // The majority vote of Boyer and Moore.
    child.#lead += mode === child.mode ? value : -value;
    if (child.#lead < 0) [child.mode, child.#lead] = [mode, -child.#lead];
  }

  /** @returns {CallerNode[]} */
  children() {
    if (this.#children) return this.#children;
    const { profile, byLeaf } = this.sums;
    const { leafBox, leafSite, sites, label, mode, parent } = profile;
    /** @type {Map<number, CallerNode>} */
    const children = new Map();
    for (let leaf = 0; !this.parent && leaf < byLeaf.length; leaf++) {
      if (!byLeaf[leaf] && !this.other?.byLeaf[leaf]) continue;
      const site = leafSite[leaf];
      this.#pass(children, sites.label[site], sites.mode[site], leaf,
        profile.isCut(leaf) ? ~leafBox[leaf] : parent[leafBox[leaf]]);
    }
    for (let i = 0; i < this.#next.length; i++) {
      const box = this.#next[i];
      if (box < 0) this.#pass(children, profile.gapLabel, 0, this.#leaves[i], ~box);
      else if (box > 0) this.#pass(children, label[box], mode[box], this.#leaves[i], parent[box]);
    }
    return this.#children =
      [...children.values()].filter(({ total }) => total > 0).sort((a, b) => b.total - a.total);
  }

  /** @param {string} key */
  find(key) {
    /** @type {CallerNode} */
    let node = this;
    for (const label of key.split('.')) {
      const next = node.children().find((child) => `${child.label}` === label);
      if (!next) break;
      node = next;
    }
    return node;
  }

  /** No node below it is deeper. */
  deepest() {
    const { depth } = this.sums.profile;
    let deepest = 0;
    if (!this.parent) for (const level of depth) deepest = Math.max(deepest, level + 2);
    for (const box of this.#next) deepest = Math.max(deepest, box < 0 ? depth[~box] + 1 : depth[box]);
    return this.depth + deepest;
  }
}
