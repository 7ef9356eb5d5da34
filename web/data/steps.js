// The filters of frames. They make of a profile what src/read/query/frame_filter.c makes of stacks.
import { Profile } from './profile.js';

/** @import { Label } from './profile.js' */
/** @typedef {[kind: string, name: string]} Step its kind is an option of `pinspect report` */

/** What each kind of step is called, before its name. */
export const STEP_TITLES = new Map([['focus', 'Focus on'], ['exclude', 'Exclude'], ['hide', 'Hide'], ['fold', 'Fold'],
  ['fold-recursion', 'Fold recursion'], ['my-code', 'My code only']]);
/** Each fold has a bit. */
const MOST_STEPS = 30;
const LEFT_OUT = -1;

/**
 * @param {string} setting the steps, written like the query of a URL
 * @returns {Step[]}
 */
export function parseSteps(setting) {
  return [...new URLSearchParams(setting)].filter(([kind]) => STEP_TITLES.has(kind)).slice(0, MOST_STEPS);
}

/** @param {Step[]} steps */
export function stepsText(steps) {
  return `${new URLSearchParams(steps)}`;
}

/**
 * @param {Label} label
 * @param {string} home a package or a library
 */
function isIn({ text, kind, module }, home) {
  return [text, kind === 'kernel' ? kind : module].some((name) =>
    name === home || (name.startsWith(home) && '.:$/'.includes(name[home.length])));
}

/** A tree that grows by paths, in which a node is an index. */
class Trie {
  parent = [0];
  label = [0];
  mode = [0];
  /** @type {Map<number, number>} */
  #children = new Map();

  /** @param {number} labels how many there are */
  constructor(labels) {
    this.labels = labels;
  }

  /**
   * @param {number} parent
   * @param {number} label
   * @param {number} mode
   */
  child(parent, label, mode) {
    let node = this.#children.get(parent * this.labels + label);
    if (node === undefined) {
      this.#children.set(parent * this.labels + label, node = this.parent.push(parent) - 1);
      this.label.push(label);
      this.mode.push(mode);
    }
    return node;
  }

  /**
   * The nodes as boxes: each is followed by those below it, and siblings are in order of name.
   * @param {Label[]} labels
   */
  arrange(labels) {
    const count = this.parent.length;
    const ranks = new Uint32Array(labels.length);
    [...labels.keys()].sort((a, b) => (labels[a].text < labels[b].text ? -1 : 1)).forEach((label, rank) => (ranks[label] = rank));
    const order = Uint32Array.from(this.parent.keys()).subarray(1)
      .sort((a, b) => this.parent[a] - this.parent[b] || ranks[this.label[a]] - ranks[this.label[b]]);
    const [size, boxOf, next, depth] = [0, 0, 0, 0].map(() => new Uint32Array(count));
    for (let node = count - 1; node > 0; node--) size[this.parent[node]] += ++size[node];
    const [label, mode, rises] = [0, 0, 0].map(() => new Uint32Array(count));
    next[0] = 1;
    for (const node of order) {
      const box = boxOf[node] = next[this.parent[node]];
      next[this.parent[node]] += size[node];
      next[node] = box + 1;
      [label[box], mode[box], depth[box]] = [this.label[node], this.mode[node], depth[boxOf[this.parent[node]]] + 1];
    }
    for (let box = 1; box < count; box++) rises[box] = depth[box - 1] + 1 - depth[box];
    return { boxOf, label, mode, rises };
  }
}

/** Takes each box to the node that the steps leave of its stack. */
class Reshaper {
  /**
   * @param {Profile} profile
   * @param {Step[]} steps
   */
  constructor(profile, steps) {
    const { labels, count } = profile;
    const named = (/** @type {string} */ wanted) => steps.filter(([kind]) => kind === wanted).map(([, name]) => name);
    const [excluded, hidden, folded] = ['exclude', 'hide', 'fold'].map(named);
    const onlyOwn = named('my-code').length > 0;
    this.labels = labels;
    this.focuses = named('focus');
    this.foldsRecursion = named('fold-recursion').length > 0;
    this.isExcluded = labels.map(({ text }) => excluded.includes(text));
    this.isHidden = labels.map(({ text, kind, isOwn }) => hidden.includes(text) || (onlyOwn && !isOwn && kind !== 'class'));
    this.folds = labels.map((label) => folded.reduce((bits, home, i) =>
      bits | Number(label.kind !== 'class' && isIn(label, home)) << i, 0));
    this.trie = new Trie(labels.length);
    // By box, with one more for a leaf whose own box is not in the page.
    this.node = new Int32Array(count + 1);
    this.found = new Int32Array(count + 1);
    this.folding = new Int32Array(count + 1);
    for (let box = 1; box < count; box++) this.follow(profile.parent[box], box, profile.label[box], profile.mode[box]);
  }

  /**
   * @param {number} above
   * @param {number} box
   * @param {number} label
   * @param {number} mode
   */
  follow(above, box, label, mode) {
    const { node, found, folding, focuses, trie } = this;
    const { text, kind } = this.labels[label];
    node[box] = this.isExcluded[label] ? LEFT_OUT : node[above];
    found[box] = found[above];
    folding[box] = folding[above];
    if (node[box] === LEFT_OUT) return;
    if (kind === 'group' || (kind === 'marker' && focuses.length === 0)) {
      node[box] = trie.child(node[above], label, mode);
      return;
    }
    while (focuses[found[box]] === text) found[box]++;
    if (found[box] < focuses.length || this.isHidden[label]) return;
    folding[box] = this.folds[label];
    if (folding[box] & folding[above]) return;
    let earlier = this.foldsRecursion ? node[above] : 0;
    while (earlier > 0 && trie.label[earlier] !== label) earlier = trie.parent[earlier];
    node[box] = earlier || trie.child(node[above], label, mode);
  }
}

/**
 * @param {Profile} profile
 * @param {Step[]} steps
 */
export function applySteps(profile, steps) {
  const { labels, sites, leafBox, leafSite, samples } = profile;
  const reshaper = new Reshaper(profile, steps);
  const { trie, focuses } = reshaper;
  const nodes = Int32Array.from(leafBox, (box, leaf) => {
    const end = profile.isCut(leaf) ? profile.count : box;
    if (end !== box) reshaper.follow(box, end, sites.label[leafSite[leaf]], sites.mode[leafSite[leaf]]);
    const node = reshaper.found[end] < focuses.length ? LEFT_OUT : reshaper.node[end];
    return node !== LEFT_OUT && labels[trie.label[node]].kind === 'group' ? trie.child(node, profile.hiddenLabel, 0) : node;
  });
  const { boxOf, label, mode, rises } = trie.arrange(labels);
  const kept = Uint32Array.from(nodes.keys()).filter((leaf) => nodes[leaf] !== LEFT_OUT)
    .sort((a, b) => boxOf[nodes[a]] - boxOf[nodes[b]]);
  const newLeaf = new Uint32Array(nodes.length).fill(kept.length);
  kept.forEach((leaf, place) => (newLeaf[leaf] = place));

  // A sample that now ends in a caller has no line there, so each label gets one more site.
  const siteCount = sites.label.length;
  const extended = (/** @type {ArrayLike<number>} */ column, /** @type {ArrayLike<number>} */ more) => {
    const both = new Uint32Array(siteCount + labels.length);
    both.set(column);
    both.set(more, siteCount);
    return both;
  };
  return new Profile(profile.view, {
    labels, rises, label, mode,
    sites: { label: extended(sites.label, [...labels.keys()]), position: extended(sites.position, []), mode: extended(sites.mode, []) },
    leafBox: kept.map((leaf) => boxOf[nodes[leaf]]),
    leafSite: kept.map((leaf) => (trie.label[nodes[leaf]] === sites.label[leafSite[leaf]] ? leafSite[leaf] : siteCount + trie.label[nodes[leaf]])),
    samples: { ...samples, leaf: new Uint32Array(samples.leaf).map((leaf) => newLeaf[leaf]) },
    series: profile.series,
    isFocused: focuses.length > 0,
  });
}
