// A long recording as columns of time, in which one range is chosen, and a second to compare it with.
import { byId, hideTip, prepareCanvas, showTip, themeColour } from '../ui/dom.js';
import { rangeText } from '../data/selection.js';
import { formatClock, formatMoment, formatTime } from '../ui/wording.js';

/** @import { Model } from '../data/model.js' */
/** @import { Selection } from '../data/selection.js' */

/** The time of a column, and its rows. The first that needs few enough columns is used. */
const SCALES = [[1e9, 20], [10e9, 20], [60e9, 30], [600e9, 30], [3600e9, 30], [86400e9, 24]];
const MOST_COLUMNS = 300;
const WIDEST_COLUMN = 28;
const LABELS = 18;
const HEIGHT = 150;
const LABEL_WIDTH = 120;
/** The cell at this rank is fully red, so that one spike does not make all others pale. */
const FULL_RANK = 0.99;

export class HeatMap {
  /** @type {Selection | undefined} */
  #selection;
  #cells = new Float64Array();
  #filled = '';
  /** @type {{ cell: number, setting: 'range' | 'versus' } | undefined} */
  #drag;

  /** @param {Model} model */
  constructor(model) {
    const duration = model.data.duration ?? 0;
    const [column, rows] = SCALES.find(([time]) => duration / time <= MOST_COLUMNS) ?? SCALES[SCALES.length - 1];
    this.model = model;
    this.rows = rows;
    this.cellTime = column / rows;
    this.columns = Math.floor(duration / column) + 1;
    const canvas = this.canvas = /** @type {HTMLCanvasElement} */ (byId('heat-map'));
    const compare = byId('compare');
    compare.addEventListener('click', () => {
      compare.ariaPressed = `${compare.ariaPressed !== 'true' && !model.get('versus')}`;
      model.set({ versus: '' });
    });
    canvas.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      this.#drag = { cell: this.#cellAt(event), setting: event.shiftKey || compare.ariaPressed === 'true' ? 'versus' : 'range' };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', (event) => this.#move(event));
    canvas.addEventListener('pointerup', (event) => {
      const [from, to] = this.#rangeTo(event);
      const setting = this.#drag?.setting;
      this.#drag = undefined;
      compare.ariaPressed = 'false';
      if (setting) model.set({ [setting]: rangeText(from, to), zoom: '' });
    });
    canvas.addEventListener('pointerleave', hideTip);
    new ResizeObserver(() => this.#draw()).observe(byId('heat'));
    byId('heat-scale').textContent = `A column is ${formatTime(column)}, from the top down. Drag to choose a range, and with Shift a second one.`;
  }

  get #columnWidth() {
    return Math.min(this.canvas.clientWidth / this.columns, WIDEST_COLUMN);
  }

  /** @param {PointerEvent} event */
  #cellAt({ offsetX, offsetY }) {
    const within = (/** @type {number} */ place, /** @type {number} */ count) => Math.min(Math.max(Math.floor(place), 0), count - 1);
    return within(offsetX / this.#columnWidth, this.columns) * this.rows + within((offsetY - LABELS) / HEIGHT * this.rows, this.rows);
  }

  /** @param {PointerEvent} event */
  #rangeTo(event) {
    const cells = [this.#cellAt(event), this.#drag?.cell ?? this.#cellAt(event)];
    return [Math.min(...cells) * this.cellTime, (Math.max(...cells) + 1) * this.cellTime];
  }

  /**
   * @param {number} time
   * @param {number} step
   */
  #timeText(time, step) {
    const { startTime } = this.model.data;
    return startTime ? formatClock(startTime, time, step) : formatMoment(time, step);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const [from, to] = this.#rangeTo(event);
    const value = this.#cells.subarray(Math.round(from / this.cellTime), Math.round(to / this.cellTime)).reduce((a, b) => a + b, 0);
    if (this.#drag) this.#draw([from, to]);
    showTip(event, [this.#timeText(from, this.cellTime), `for ${formatTime(to - from)}`, this.#selection?.amount(Math.round(value)) ?? '']);
  }

  /** @param {Selection} selection */
  show(selection) {
    const filled = [this.model.choice.view, this.model.get('thread'), selection.states, this.model.get('steps')].join();
    this.#selection = selection;
    if (filled !== this.#filled) this.#fill(selection);
    this.#filled = filled;
    this.#draw();
  }

  /** @param {Selection} selection */
  #fill({ profile, threads, states = ~0 }) {
    const { time, leaf, value, state } = profile.samples;
    const stretch = ((profile.view.hasSpans && profile.view.interval) || 0) / this.cellTime;
    const cells = this.#cells = new Float64Array(this.columns * this.rows);
    for (const { first, end } of profile.series.filter(({ thread }) => !threads || threads.has(thread))) {
      for (let i = first; i < end; i++) {
        if (!(states >> state[i] & 1) || leaf[i] === profile.leafBox.length) continue;
        const right = time[i] / this.cellTime;
        const left = right - value[i] * stretch;
        if (!stretch) cells[Math.floor(right)] += value[i];
        for (let cell = Math.max(Math.floor(left), 0); stretch && cell < right; cell++) {
          cells[cell] += (Math.min(right, cell + 1) - Math.max(left, cell)) / stretch;
        }
      }
    }
  }

  /** @param {number[]} [dragged] */
  #draw(dragged) {
    const selection = this.#selection;
    if (!selection || this.canvas.clientWidth === 0) return;
    const context = prepareCanvas(this.canvas, this.canvas.clientWidth, LABELS + HEIGHT);
    const [width, height] = [this.#columnWidth, HEIGHT / this.rows];
    const busy = this.#cells.filter(Boolean).sort();
    const full = busy[Math.floor(FULL_RANK * (busy.length - 1))];
    const chosen = selection.to < Infinity ? [selection.from, selection.to] : undefined;
    const isVersus = this.#drag?.setting === 'versus';
    const ranges = [dragged && !isVersus ? dragged : chosen, dragged && isVersus ? dragged : selection.versus];
    const empty = themeColour('line');
    this.#cells.forEach((value, cell) => {
      const middle = (cell + 0.5) * this.cellTime;
      const inside = ranges.findIndex((range) => range && middle >= range[0] && middle < range[1]);
      const heat = Math.min(value / full, 1);
      context.globalAlpha = inside < 0 && ranges[0] ? 0.35 : 1;
      context.fillStyle = value ? `hsl(${inside === 1 ? 200 + 25 * heat : 48 - 46 * heat} 88% ${84 - 38 * heat}%)` : empty;
      context.fillRect(Math.floor(cell / this.rows) * width, LABELS + cell % this.rows * height, width - (width > 5 ? 1 : 0), height - 0.5);
    });
    context.globalAlpha = 1;
    context.fillStyle = themeColour('quiet');
    const columnTime = this.cellTime * this.rows;
    for (let column = 0; column < this.columns; column += Math.ceil(LABEL_WIDTH / width)) {
      context.fillText(this.#timeText(column * columnTime, columnTime), column * width, LABELS / 2);
    }
  }
}
