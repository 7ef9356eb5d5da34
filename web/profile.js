// The call tree that src/output/html.c puts into the page.

/**
 * @typedef {object} Fact
 * @property {string} topic
 * @property {string} text
 * @property {boolean} worrying
 *
 * @typedef {object} PageData
 * @property {'samples' | 'ns'} metric
 * @property {number} total
 * @property {Fact[]} facts
 * @property {string} [whyEmpty]
 * @property {[text: string, kind: string, module: string][]} labels
 * @property {string[]} modes
 * @property {number[]} boxes depth, label, mode, total and self of each, in preorder
 */

const NUMBERS_A_BOX = 5;

/** A box is an index into these arrays. Box 0 is the root, and a subtree is a range of boxes. */
export class Profile {
  /** @param {PageData} data */
  constructor({ total, labels, modes, boxes }) {
    const count = boxes.length / NUMBERS_A_BOX + 1;
    this.count = count;
    this.labels = [...labels, ['all', 'group', '']]
      .map(([text, kind, module]) => ({ text, kind, module }));
    this.modes = modes;
    this.depth = new Uint32Array(count);
    this.label = new Uint32Array(count);
    this.mode = new Uint8Array(count);
    this.total = new Float64Array(count);
    this.self = new Float64Array(count);
    /** The left edge, in the unit of the totals. */
    this.start = new Float64Array(count);
    this.parent = new Uint32Array(count);
    /** The box after its subtree. */
    this.end = new Uint32Array(count).fill(count);

    this.label[0] = labels.length;
    this.total[0] = total;
    for (let box = 1, at = 0; box < count; box++) {
      this.depth[box] = boxes[at++];
      this.label[box] = boxes[at++];
      this.mode[box] = boxes[at++];
      this.total[box] = boxes[at++];
      this.self[box] = boxes[at++];
      this.#link(box);
    }
  }

  /** @param {number} box */
  #link(box) {
    let parent = box - 1;
    let start = this.start[parent];
    for (; this.depth[parent] >= this.depth[box]; parent = this.parent[parent]) {
      this.end[parent] = box;
      start = this.start[parent] + this.total[parent];
    }
    this.parent[box] = parent;
    this.start[box] = start;
  }

  /** @param {number} box */
  labelOf(box) {
    return this.labels[this.label[box]];
  }

  /** @param {number} box */
  children(box) {
    const children = [];
    for (let child = box + 1; child < this.end[box]; child = this.end[child]) children.push(child);
    return children;
  }

  /**
   * The box at a depth that covers a position, if there is one.
   * @param {number} depth
   * @param {number} position in the unit of the totals
   */
  boxAt(depth, position) {
    for (let box = 0; box < this.count && this.start[box] <= position;) {
      if (position >= this.start[box] + this.total[box]) box = this.end[box];
      else if (this.depth[box] === depth) return box;
      else box++;
    }
    return undefined;
  }

  /** @param {number} root */
  greatestDepth(root) {
    return this.depth.subarray(root, this.end[root]).reduce((a, b) => Math.max(a, b));
  }

  /**
   * The value of the samples that have a marked label. Each counts once.
   * @param {boolean[]} marked by label
   */
  totalOf(marked) {
    let total = 0;
    for (let box = 1; box < this.count;) {
      if (marked[this.label[box]]) {
        total += this.total[box];
        box = this.end[box];
      } else {
        box++;
      }
    }
    return total;
  }
}
