// Draws a profile, root at the top. The canvas is only as tall as the window, however deep it is.
import { colourOf, INK_COLOUR, MATCH_COLOUR, shadeOf } from './palette.js';
import { shorterNames } from './wording.js';

/** @import { Profile } from './profile.js' */

const ROW = 19;
const TEXT_MARGIN = 4;
const NARROWEST_BOX = 0.3;
const NARROWEST_GAPPED = 3;
const NARROWEST_TEXT = 26;

export class FlameGraph {
  /** The box that fills the width. */
  focus = 0;
  /** @type {number | undefined} */
  hovered;
  /** @type {boolean[] | undefined} the labels that the search matches */
  marked;
  #width = 0;
  /** @type {{ text: string, width: number }[][]} by label */
  #names = [];

  /**
   * @param {Profile} profile
   * @param {HTMLCanvasElement} canvas inside an element that it may size, inside `scroller`
   * @param {HTMLElement} scroller
   */
  constructor(profile, canvas, scroller) {
    this.profile = profile;
    this.canvas = canvas;
    this.extent = /** @type {HTMLElement} */ (canvas.parentElement);
    this.scroller = scroller;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    scroller.addEventListener('scroll', () => this.draw());
    new ResizeObserver(() => this.#resize()).observe(scroller);
  }

  /** @param {number} box */
  zoom(box) {
    const { scroller, profile } = this;
    const top = profile.depth[box] * ROW;
    this.focus = box;
    this.extent.style.height = `${(profile.greatestDepth(box) + 2) * ROW}px`;
    if (top < scroller.scrollTop || top + 4 * ROW > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = top - scroller.clientHeight / 3;
    }
    this.#resize();
  }

  /** @param {MouseEvent} event */
  boxUnder({ offsetX, offsetY }) {
    const { profile, focus } = this;
    const share = Math.min(Math.max(offsetX, 0), this.#width - 1) / this.#width;
    return profile.boxAt(Math.floor((offsetY + this.scroller.scrollTop) / ROW),
      profile.start[focus] + share * profile.total[focus]);
  }

  #resize() {
    const { canvas, context } = this;
    const height = Math.min(this.scroller.clientHeight, this.extent.clientHeight);
    this.#width = this.extent.clientWidth;
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(this.#width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = 'middle';
    this.draw();
  }

  draw() {
    const { profile, focus } = this;
    const { depth, start, total, end, parent } = profile;
    const { scrollTop, clientHeight } = this.scroller;
    const firstRow = Math.floor(scrollTop / ROW);
    const lastRow = Math.floor((scrollTop + clientHeight) / ROW);
    const scale = this.#width / total[focus];

    this.context.clearRect(0, 0, this.#width, clientHeight);
    for (let box = focus; depth[box] > firstRow;) {
      box = parent[box];
      if (depth[box] <= lastRow) this.#drawBox(box, 0, depth[box] * ROW - scrollTop, this.#width);
    }
    for (let box = focus; box < end[focus];) {
      const width = total[box] * scale;
      const shown = width >= NARROWEST_BOX && depth[box] <= lastRow;
      if (shown && depth[box] >= firstRow) {
        const x = (start[box] - start[focus]) * scale;
        this.#drawBox(box, x, depth[box] * ROW - scrollTop, width);
      }
      box = shown ? box + 1 : end[box];
    }
  }

  /**
   * @param {number} box
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #drawBox(box, x, y, width) {
    const { context, profile, marked } = this;
    const label = profile.label[box];
    const faded = marked ? !marked[label] : box < this.focus;
    const filled = width < NARROWEST_GAPPED ? width : width - 1;

    context.globalAlpha = faded ? 0.72 : 1;
    context.fillStyle = marked?.[label] ? MATCH_COLOUR : colourOf(shadeOf(profile, box), label);
    if (width < NARROWEST_TEXT) {
      context.fillRect(x, y, filled, ROW - 1);
    } else {
      context.beginPath();
      context.roundRect(x, y, filled, ROW - 1, 2.5);
      context.fill();
      context.globalAlpha = 1;
      context.fillStyle = INK_COLOUR;
      const room = width - 2 * TEXT_MARGIN;
      context.fillText(this.#nameWithin(label, room), x + TEXT_MARGIN, y + ROW / 2, room);
    }
    if (box === this.hovered) {
      context.strokeStyle = INK_COLOUR;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(filled - 1, 0), ROW - 2);
    }
  }

  /**
   * @param {number} label
   * @param {number} room
   */
  #nameWithin(label, room) {
    const names = this.#names[label] ??= shorterNames(this.profile.labels[label])
      .map((text) => ({ text, width: this.context.measureText(text).width }));
    const { text, width } = names.find((name) => name.width <= room) ?? names[names.length - 1];
    if (width <= room) return text;
    const characters = [...text];
    return `${characters.slice(0, Math.max(characters.length * room / width - 2, 1)).join('')}…`;
  }
}
