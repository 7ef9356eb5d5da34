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

/**
 * The stacks of an inverted tree. A node owns a range of them, and sorts it among its children.
 * @param {Sums} sums
 * @param {Sums} [other]
 */
function stacksOf({ byLeaf, profile }, other) {
  const all = new Int32Array(byLeaf.length);
  let count = 0;
  for (let leaf = 0; leaf < byLeaf.length; leaf++) if (byLeaf[leaf] || other?.byLeaf[leaf]) all[count++] = leaf;
  return {
    leaves: all.subarray(0, count),
    /** For each the next box up, or its complement if a gap comes first. */
    next: new Int32Array(count),
    /** While a node sorts: each stack's child, leaf and next box, and each label's child plus 1. */
    spare: new Int32Array(3 * count),
    childOf: new Int32Array(profile.labels.length),
  };
}

/** From the functions that samples ended in, to their callers. */
export class CallerNode {
  /** @type {CallerNode[] | undefined} */
  #children;
  /** @type {ReturnType<typeof stacksOf>} */
  #stacks;
  #first = 0;
  #end = 0;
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
    this.#stacks = parent ? parent.#stacks : stacksOf(sums, other);
    if (!parent) [this.total, this.otherTotal, this.#end] = [sums.all, other?.all ?? 0, this.#stacks.leaves.length];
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
   * @param {number} leaf
   * @param {number} mode
   */
  #count(leaf, mode) {
    const value = this.sums.byLeaf[leaf];
    this.total += value;
    if (this.other) this.otherTotal += this.other.byLeaf[leaf];
    this.#end++;
    // The majority vote of Boyer and Moore.
    this.#lead += mode === this.mode ? value : -value;
    if (this.#lead < 0) {
      this.mode = mode;
      this.#lead = -this.#lead;
    }
  }

  /** Takes each stack a frame further. A child's `#end` is then the number of its stacks. */
  #step() {
    const { profile } = this.sums;
    const { leafBox, leafSite, sites, label, mode, parent, gapLabel } = profile;
    const { leaves, next, spare, childOf } = this.#stacks;
    /** @type {CallerNode[]} */
    const children = [];
    let used = 0;
    for (let i = this.#first; i < this.#end; i++) {
      const leaf = leaves[i];
      const box = next[i];
      let name = gapLabel;
      let tier = 0;
      let above = ~box;
      if (!this.parent) {
        name = sites.label[leafSite[leaf]];
        tier = sites.mode[leafSite[leaf]];
        above = profile.isCut(leaf) ? ~leafBox[leaf] : parent[leafBox[leaf]];
      } else if (box > 0) {
        name = label[box];
        tier = mode[box];
        above = parent[box];
      } else if (box === 0) {
        continue;
      }
      childOf[name] ||= children.push(new CallerNode(this.sums, this.other, name, this));
      children[childOf[name] - 1].#count(leaf, tier);
      spare[used++] = childOf[name] - 1;
      spare[used++] = leaf;
      spare[used++] = above;
    }
    return children;
  }

  /** @returns {CallerNode[]} */
  children() {
    if (this.#children) return this.#children;
    const { leaves, next, spare, childOf } = this.#stacks;
    const children = this.#step();
    let end = this.#first;
    for (const child of children) {
      childOf[child.label] = 0;
      child.#first = end;
      end += child.#end;
      child.#end = child.#first;
    }
    for (let i = 0; i < 3 * (end - this.#first); i += 3) {
      const place = children[spare[i]].#end++;
      leaves[place] = spare[i + 1];
      next[place] = spare[i + 2];
    }
    if (children.length > 1) children.sort((a, b) => b.total - a.total);
    while (children.at(-1)?.total === 0) children.pop();
    return this.#children = children;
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
    const { profile } = this.sums;
    const { leaves } = this.#stacks;
    let deepest = this.depth;
    for (let i = this.#first; i < this.#end; i++) deepest = Math.max(deepest, profile.depth[profile.leafBox[leaves[i]]]);
    // A stack that was cut has a gap and its last frame besides.
    return deepest + (profile.view.omitted ? 2 : 0);
  }
}
