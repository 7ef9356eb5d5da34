// The flame graph with its controls, legend and keys.
import { byId, hideTip, legendEntry, legendItems, showTip } from '../ui/dom.js';
import { FlameGraph } from './flame.js';
import { openMenu } from './menu.js';
import { colourOf, colourOfChange, colourOfText, homeOf, SHADES, shadeOf } from '../ui/palette.js';
import { CallerNode, CallNode } from '../data/trees.js';
import { formatPoints, formatShare, visible } from '../ui/wording.js';

/** @import { Model } from '../data/model.js' */
/** @import { Selection } from '../data/selection.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { TreeNode } from '../data/trees.js' */

/** A box of a diff has a colour if its change is so many standard errors of sampling. */
const TELLING_ERRORS = 3;

/**
 * The named shades that occur, in the palette's order.
 * @param {Profile} profile
 */
function shadesIn({ labels, label, mode, count }) {
  const modes = new Uint8Array(labels.length);
  for (let box = 0; box < count; box++) modes[label[box]] |= 1 << mode[box];
  const used = new Set();
  labels.forEach((each, id) => {
    for (let bit = 0; modes[id] >> bit; bit++) if (modes[id] >> bit & 1) used.add(shadeOf(each, bit));
  });
  return Object.values(SHADES).filter((shade) => shade.name && used.has(shade));
}

function menuPlace() {
  const { left, bottom } = byId('filter').getBoundingClientRect();
  return { clientX: left, clientY: bottom + 4 };
}

export class FlameTab {
  /** @type {{ selection: Selection, inverted: boolean, root: TreeNode } | undefined} */
  #tree;
  /** @type {TreeNode | undefined} */
  #focus;
  /** @type {WeakMap<Profile, [string, string][]>} */
  #legends = new WeakMap();

  /** @param {Model} model */
  constructor(model) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId('graph'));
    this.model = model;
    this.graph = new FlameGraph(canvas, byId('scroller'), byId('outline'));
    canvas.addEventListener('mousemove', (event) => this.#hover(event));
    canvas.addEventListener('mouseleave', () => {
      byId('outline').hidden = true;
      hideTip();
    });
    canvas.addEventListener('wheel', hideTip, { passive: true });
    canvas.addEventListener('click', (event) => this.#zoom(this.graph.point(event)));
    canvas.addEventListener('contextmenu', (event) => {
      const node = this.graph.point(event);
      if (node && this.#tree) openMenu(this.#tree.selection, node.label, event);
    });
    byId('filter').addEventListener('click', () => this.press('m'));
    byId('my-code').addEventListener('click', () => model.toggleStep(['my-code', '']));
    byId('next-match').addEventListener('click', () => this.press('n'));
    byId('reset').addEventListener('click', () => model.set({ zoom: '' }));
    byId('details').addEventListener('click', () => this.press('Enter'));
    byId('invert').addEventListener('click', () => this.press('i'));
    byId('by-home').addEventListener('click', () => this.press('c'));
    byId('side').addEventListener('click', () => model.set({ side: model.get('side') ? '' : 'before' }));
    byId('side').hidden = !model.data.diff;
    byId('by-home').hidden = byId('details').hidden = !!model.data.diff;
  }

  /** @param {Selection} selection */
  show(selection) {
    const { model } = this;
    const { profile, sums, other } = selection;
    const [inverted, byHome] = [!!model.get('inverted'), !!model.get('colour')];
    if (this.#tree?.selection !== selection || this.#tree.inverted !== inverted) {
      this.#tree = { selection, inverted, root: new (inverted ? CallerNode : CallNode)(sums, other) };
    }
    const focus = this.#focus = this.#tree.root.find(model.get('zoom'));
    const { labels } = profile;
    /** @type {(node: TreeNode) => string} */
    let colour = (node) => colourOf(shadeOf(labels[node.label], node.mode), node.label);
    if (other) colour = (node) => colourOfChange(this.#changeOf(node).strength);
    else if (byHome) colour = (node) => (node.label ? colourOfText(homeOf(labels[node.label])) : colourOf(SHADES.group));

    byId('invert').ariaPressed = `${inverted}`;
    byId('by-home').ariaPressed = `${byHome}`;
    byId('side').ariaPressed = `${!!model.get('side')}`;
    byId('my-code').ariaPressed = `${model.steps.some(([kind]) => kind === 'my-code')}`;
    for (const id of ['reset', 'details', 'filter']) byId(id).toggleAttribute('disabled', focus.depth === 0);
    byId('status').textContent = `${visible(labels[focus.label].text)}: ${selection.describe(focus.total)}`;
    byId('legend').replaceChildren(...legendItems(byHome ? [] : this.#legend(selection)));
    this.graph.show({ focus, colourOf: colour, marked: selection.marked });

    const { marked } = selection;
    byId('next-match').hidden = !marked || sums.matching(marked) === 0;
    if (marked && focus instanceof CallNode && focus.parent && !byId('next-match').hidden) {
      byId('matches').append(`; ${formatShare(sums.matching(marked, focus.box), focus.total)} of the zoom`);
    }
  }

  /**
   * Zooms to the match after the present one, in order of size.
   * @param {number} step
   */
  #nextMatch(step) {
    if (!this.#tree?.selection.marked) return;
    const { root, selection: { sums, marked } } = this.#tree;
    const keys = root instanceof CallNode ? sums.matches(marked).map(String)
      : root.children().filter(({ label }) => marked[label]).map(({ key }) => key);
    const at = keys.indexOf(this.#focus?.key ?? '');
    if (keys.length) this.model.set({ zoom: keys.at(at < 0 ? Math.min(step, 0) : (at + step) % keys.length) }, at >= 0);
  }

  /**
   * @param {Selection} selection
   * @returns {[string, string][]}
   */
  #legend({ profile, other }) {
    if (other) {
      return [[colourOfChange(0.8), 'Grew, with its callees'], [colourOfChange(-0.8), 'Shrank'], [colourOfChange(0), 'Within sampling noise']];
    }
    const legend = this.#legends.get(profile) ?? shadesIn(profile).map(legendEntry);
    this.#legends.set(profile, legend);
    return legend;
  }

  /** @param {Pick<TreeNode, 'sums' | 'other' | 'total' | 'otherTotal'>} node */
  #changeOf({ sums, other, total, otherTotal }) {
    const otherAll = other?.all || 1;
    const shares = [otherTotal / otherAll, total / sums.all];
    const [before, after] = this.model.get('side') === 'before' ? shares.reverse() : shares;
    const pooled = (before + after) / 2;
    const error = Math.sqrt(pooled * (1 - pooled) * (1 / sums.all + 1 / otherAll));
    const telling = Math.abs(after - before) > TELLING_ERRORS * error;
    return { before, after, strength: telling ? (after - before) / Math.max(before, after) : 0 };
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const node = this.graph.point(event);
    if (!node || !this.#tree) return hideTip();
    const { selection } = this.#tree;
    const label = selection.profile.labels[node.label];
    const { name } = shadeOf(label, node.mode);
    const origin = label.kind === 'java' && name !== 'Java' ? ['Java', `mostly: ${name}`] : [name, label.module];
    if (selection.other) {
      const { before, after } = this.#changeOf(node);
      const own = node instanceof CallNode && node.self !== node.total ? this.#changeOf({ sums: node.sums, other: node.other, total: node.self, otherTotal: selection.other.selfOf(node.box) }) : undefined;
      const points = `${formatPoints(100 * (after - before))} points`;
      return showTip(event, [label.text, own ? `${points} with its callees, ${formatPoints(100 * (own.after - own.before))} by itself` : points,
        `Before: ${formatShare(before, 1)}`, `After: ${formatShare(after, 1)}`]);
    }
    return showTip(event, [label.text, origin.filter(Boolean).join(' · '),
      `Total: ${selection.describe(node.total)}`, `Self: ${selection.describe(node.self)}`]);
  }

  /** @param {TreeNode | undefined} node */
  #zoom(node) {
    hideTip();
    if (node) this.model.set({ zoom: node.key });
  }

  /**
   * The arrows lead to the caller, the largest callee, or a neighbour. False for another key.
   * @param {string} key
   */
  press(key) {
    const { model } = this;
    const focus = this.#focus;
    if (!focus) return false;
    /** @type {TreeNode[]} */
    const siblings = focus.parent?.children() ?? [];
    if (key === 'ArrowUp') this.#zoom(focus.parent);
    else if (key === 'ArrowDown') this.#zoom([...focus.children()].sort((a, b) => b.total - a.total)[0]);
    else if (key === 'ArrowLeft') this.#zoom(siblings[siblings.indexOf(focus) - 1]);
    else if (key === 'ArrowRight') this.#zoom(siblings[siblings.indexOf(focus) + 1]);
    else if (key === 'n' || key === 'N') this.#nextMatch(key === 'n' ? 1 : -1);
    else if (key === 'm' && this.#tree) openMenu(this.#tree.selection, focus.label, menuPlace());
    else if (key === 'i') model.set({ inverted: model.get('inverted') ? '' : 1, zoom: '' });
    else if (key === 'c' && !focus.other) model.set({ colour: model.get('colour') ? '' : 'package' });
    else if (key === 'Enter' && !model.data.diff && focus.parent) model.set({ tab: 'functions', function: focus.label });
    else return false;
    return true;
  }
}
