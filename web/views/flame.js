// Draws a tree, root at the top. The canvas is only as tall as the window, however deep it is.
import { prepareCanvas, shortened } from '../ui/dom.js';
import { INK_COLOUR, MATCH_COLOUR } from '../ui/palette.js';
import { shorterNames } from '../ui/wording.js';

/** @import { Label } from '../data/profile.js' */
/** @import { TreeNode } from '../data/trees.js' */

/**
 * @typedef {object} Picture
 * @property {TreeNode} focus the node that fills the width
 * @property {(node: TreeNode) => string} colourOf
 * @property {boolean[] | undefined} marked the labels that the search matches
 *
 * @typedef {{ node: TreeNode, x: number, width: number, isMany?: boolean }} Box `isMany` boxes that
 *   are each too narrow to draw, from `node` on
 */

const ROW = 19;
const TEXT_MARGIN = 4;
const NARROWEST_BOX = 0.6;
const NARROWEST_GAPPED = 3;
const NARROWEST_TEXT = 26;
/** On average over a name. Measuring is slow, so one that cannot fit is not measured. */
const NARROWEST_LETTER = 4.5;
const MANY = { text: 'many narrow boxes', kind: 'marker', module: '' };
const MANY_COLOUR = 'hsl(220 10% 80%)';

export class FlameGraph {
  /** @type {Picture | undefined} */
  #picture;
  /** @type {Box[]} those in sight */
  #boxes = [];
  /** @type {WeakMap<Label, { text: string, width: number }[]>} */
  #names = new WeakMap();

  /**
   * @param {HTMLCanvasElement} canvas inside an element that it may size, inside `scroller`
   * @param {HTMLElement} scroller
   * @param {HTMLElement} outline which it puts around the box under the pointer
   */
  constructor(canvas, scroller, outline) {
    this.canvas = canvas;
    this.extent = /** @type {HTMLElement} */ (canvas.parentElement);
    this.scroller = scroller;
    this.outline = outline;
    scroller.addEventListener('scroll', () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(scroller);
  }

  /** @param {Picture} picture */
  show(picture) {
    const { scroller, extent } = this;
    const { focus } = picture;
    const top = focus.depth * ROW;
    if (focus !== this.#picture?.focus) {
      extent.style.height = `${(focus.deepest(focus.total * NARROWEST_BOX / screen.width / 2) + 2) * ROW}px`;
      if (top < scroller.scrollTop || top > scroller.scrollTop + scroller.clientHeight / 2) {
        scroller.scrollTop = Math.max(focus.depth - 3, 0) * ROW;
      }
    }
    this.#picture = picture;
    this.#draw();
  }

  /**
   * Outlines the node under the pointer, and gives it.
   * @param {MouseEvent} event
   */
  point({ offsetX, offsetY }) {
    const depth = Math.floor((offsetY + this.scroller.scrollTop) / ROW);
    const box = this.#boxes.find(({ node, x, width, isMany }) => !isMany && node.depth === depth && x <= offsetX && offsetX < x + width);
    this.outline.hidden = !box;
    this.canvas.style.cursor = box ? 'pointer' : '';
    if (box) {
      Object.assign(this.outline.style,
        { left: `${box.x}px`, top: `${depth * ROW}px`, width: `${Math.max(box.width - 1, 2)}px` });
    }
    return box?.node;
  }

  /**
   * @param {TreeNode} focus
   * @param {number} width
   * @param {number} lastRow
   */
  #layOut(focus, width, lastRow) {
    const firstRow = Math.floor(this.scroller.scrollTop / ROW);
    const scale = width / focus.total;
    /** @type {Box[]} */
    const boxes = [];
    for (let node = focus.parent; node && node.depth >= firstRow; node = node.parent) {
      if (node.depth <= lastRow) boxes.push({ node, x: 0, width });
    }
    for (let waiting = [{ node: focus, x: 0, width }], box; (box = waiting.pop());) {
      if (box.node.depth >= firstRow) boxes.push(box);
      if (box.node.depth >= lastRow) continue;
      let { x } = box;
      /** @type {Box | undefined} */
      let many;
      for (const node of box.node.children()) {
        const own = node.total * scale;
        if (own >= NARROWEST_BOX) waiting.push({ node, x, width: own });
        else if (many) many.width += own;
        else if (node.depth >= firstRow) boxes.push(many = { node, x, width: own, isMany: true });
        if (own >= NARROWEST_BOX) many = undefined;
        x += own;
      }
    }
    return boxes.filter((box) => box.width >= NARROWEST_BOX);
  }

  #draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const width = this.extent.clientWidth;
    if (!this.#picture || width === 0) return;
    const context = prepareCanvas(this.canvas, width, Math.min(clientHeight, this.extent.clientHeight));
    this.outline.hidden = true;
    this.#boxes = this.#layOut(this.#picture.focus, width, Math.floor((scrollTop + clientHeight) / ROW));
    for (const box of this.#boxes) this.#drawBox(context, this.#picture, box, box.node.depth * ROW - scrollTop);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Picture} picture
   * @param {Box} box
   * @param {number} y
   */
  #drawBox(context, { focus, colourOf, marked }, { node, x, width, isMany }, y) {
    const faded = marked ? !marked[node.label] : node.depth < focus.depth;
    const filled = width < NARROWEST_GAPPED ? width : width - 1;

    context.globalAlpha = faded ? 0.66 : 1;
    context.fillStyle = isMany ? MANY_COLOUR : marked?.[node.label] ? MATCH_COLOUR : colourOf(node);
    if (width < NARROWEST_TEXT) {
      context.fillRect(x, y, filled, ROW - 1);
      return;
    }
    context.beginPath();
    context.roundRect(x, y, filled, ROW - 1, 2.5);
    context.fill();
    context.globalAlpha = 1;
    context.fillStyle = INK_COLOUR;
    const room = width - 2 * TEXT_MARGIN;
    const label = isMany ? MANY : node.sums.profile.labels[node.label];
    context.fillText(this.#nameWithin(context, label, room), x + TEXT_MARGIN, y + ROW / 2, room);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Label} label
   * @param {number} room
   */
  #nameWithin(context, label, room) {
    const names = this.#names.get(label) ?? [...new Set(shorterNames(label))].map((text) => ({ text, width: 0 }));
    this.#names.set(label, names);
    const widthOf = (/** @type {typeof names[0]} */ name) => (name.width ||= context.measureText(name.text).width);
    const name = names.find((each) => each.text.length * NARROWEST_LETTER <= room && widthOf(each) <= room) ??
      names[names.length - 1];
    return shortened(name.text, widthOf(name), room);
  }
}
