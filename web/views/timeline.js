// The timeline, on which a range, a thread or a task is chosen for every other view.
import { byId, hideTip, legendItems, prepareCanvas, shortened, showTip, themeColour } from '../ui/dom.js';
import { parseRange, rangeText } from '../data/selection.js';
import { drawSamples, drawTrack, itemAt, legendOf, TRACK_PADDING, tracksOf } from './tracks.js';
import { formatClock, formatCount, formatMoment, formatTime, visible } from '../ui/wording.js';

/** @import { Model } from '../data/model.js' */
/** @import { Selection } from '../data/selection.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Frame, Track } from './tracks.js' */

const GUTTER = 190;
const TITLE_MARGIN = 20;
const RULER = 20;
const OVERVIEW = 30;
const LEAST_DRAG = 4;
const LEAST_WINDOW_NS = 100;
const MARK_DISTANCE = 150;
/** From here on, marks are as far apart as on a clock. */
const LONG_STEPS = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200].map((seconds) => seconds * 1e9);
const DAY = 86400e9;

export class Timeline {
  /** @type {Selection | undefined} */
  #selection;
  /** @type {Map<Profile, Track[]>} */
  #tracksOf = new Map();
  /** @type {Track[]} */
  #tracks = [];
  /** @type {number | undefined} where the pointer went down */
  #dragStart;
  #drawn = '';

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.duration = Math.max(model.data.duration ?? 0, LEAST_WINDOW_NS);
    this.ruler = /** @type {HTMLCanvasElement} */ (byId('ruler'));
    this.lanes = /** @type {HTMLCanvasElement} */ (byId('lanes'));
    this.scroller = byId('lane-scroller');
    for (const canvas of [this.ruler, this.lanes]) {
      canvas.addEventListener('pointerdown', (event) => {
        if (event.button !== 0) return;
        this.#dragStart = event.offsetX;
        canvas.setPointerCapture(event.pointerId);
      });
      canvas.addEventListener('pointermove', (event) => this.#move(event));
      canvas.addEventListener('pointerup', (event) => this.#release(event));
      canvas.addEventListener('pointercancel', () => (this.#dragStart = undefined));
      canvas.addEventListener('pointerleave', hideTip);
      canvas.addEventListener('wheel', (event) => this.#wheel(event), { passive: false });
    }
    byId('magnify').addEventListener('click', () => this.press('z'));
    byId('whole').addEventListener('click', () => this.press('0'));
    byId('fold').addEventListener('click', () => this.press('t'));
    this.scroller.addEventListener('scroll', () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(byId('timeline'));
  }

  /** The time that is in sight. */
  get #window() {
    return parseRange(this.model.get('window')) ?? [0, this.duration];
  }

  /** Unless the user has said otherwise, the summary gets the room. */
  get #isOpen() {
    const { tab } = document.body.dataset;
    const dock = this.model.get('dock');
    return tab === 'timeline' || (dock ? dock === 'open' : tab !== 'summary' || !this.#selection?.profile.series.length);
  }

  get #width() {
    return Math.max(this.ruler.clientWidth - GUTTER, 1);
  }

  /** @param {number} x */
  #timeAt(x) {
    const [from, to] = this.#window;
    return from + (to - from) * Math.min(Math.max((x - GUTTER) / this.#width, 0), 1);
  }

  /** @param {Selection} selection */
  show(selection) {
    const { whole: profile, threads } = selection;
    const isOtherThread = `${[...threads ?? []]}` !== `${[...this.#selection?.threads ?? []]}`;
    this.#selection = selection;
    this.#tracks = this.#tracksOf.get(profile) ?? tracksOf(profile, this.model.timelineEvents);
    this.#tracksOf.set(profile, this.#tracks);
    byId('magnify').toggleAttribute('disabled', selection.to === Infinity);
    byId('whole').toggleAttribute('disabled', !this.model.get('window'));
    byId('fold').ariaExpanded = `${this.#isOpen}`;
    this.scroller.hidden = !this.#isOpen;
    byId('lane-extent').style.height = `${this.#tracks.reduce((sum, { height }) => sum + height, 0)}px`;
    byId('timeline-legend').hidden = !this.#isOpen;
    byId('timeline-legend').replaceChildren(...legendItems(legendOf(profile, this.model.timelineEvents)));
    if (isOtherThread) this.#reveal(this.#tracks.filter(({ thread }) => threads?.has(thread)));
    this.#draw();
  }

  #draw() {
    const selection = this.#selection;
    if (!selection || this.ruler.clientWidth === 0) return;
    const { scrollTop, clientHeight } = this.scroller;
    const [from, to] = this.#window;
    const accent = themeColour('accent');
    const drawn = [this.model.choice.view, [...selection.threads ?? []], selection.states, selection.task?.id, from, to, this.#width, scrollTop, clientHeight, accent].join();
    this.#shade(selection.from, selection.to);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;

    const frame = { profile: selection.whole, states: selection.states ?? ~0, left: GUTTER, width: this.#width, from, to, accent };
    const height = Math.min(clientHeight, byId('lane-extent').clientHeight);
    this.#drawRuler({ ...frame, context: prepareCanvas(this.ruler, GUTTER + frame.width, RULER + OVERVIEW) });
    this.#drawLanes({ ...frame, context: prepareCanvas(this.lanes, GUTTER + frame.width, height) }, selection);
  }

  /** @param {Frame} frame */
  #drawRuler(frame) {
    const { context, from, to, width, profile } = frame;
    const { startTime } = this.model.data;
    const rough = (to - from) * MARK_DISTANCE / width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = rough > 10e9 ? LONG_STEPS.find((each) => each >= rough) ?? Math.ceil(rough / DAY) * DAY
      : power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    const [quiet, line] = ['quiet', 'line'].map(themeColour);
    for (let mark = Math.ceil(from / step); mark * step < to; mark++) {
      const x = Math.round(GUTTER + (mark * step - from) * width / (to - from));
      context.fillStyle = line;
      context.fillRect(x, 4, 1, RULER + OVERVIEW);
      context.fillStyle = quiet;
      const times = [!(startTime && step >= 60e9) && (mark ? formatMoment(mark * step, step) : '0'), startTime && step >= 1e6 && formatClock(startTime, mark * step, step)];
      context.fillText(times.filter(Boolean).join(' · '), x + 5, RULER / 2 + 1);
    }
    drawSamples(frame, profile.series, RULER, OVERVIEW);
  }

  /**
   * @param {Frame} frame
   * @param {Selection} selection
   */
  #drawLanes(frame, selection) {
    const { context } = frame;
    const { scrollTop, clientHeight } = this.scroller;
    const [text, line] = ['text', 'line'].map(themeColour);
    for (const track of this.#tracks) {
      const top = track.top - scrollTop;
      if (top + track.height < 0 || top > clientHeight) continue;
      const title = visible(track.title);
      const room = GUTTER - TITLE_MARGIN - 8;
      context.fillStyle = line;
      context.fillRect(0, top + track.height - 1, GUTTER + frame.width, 1);
      if (selection.threads?.has(track.thread)) {
        context.fillStyle = frame.accent;
        context.globalAlpha = 0.12;
        context.fillRect(0, top, GUTTER + frame.width, track.height);
        context.globalAlpha = 1;
      }
      context.fillStyle = selection.threads?.has(track.thread) ? frame.accent : text;
      context.fillText(shortened(title, context.measureText(title).width, room), TITLE_MARGIN, top + TRACK_PADDING + 9, room);
      drawTrack(frame, track, top);
      if (selection.task && this.model.timelineEvents.threads[track.thread].tid) this.#veil(frame, selection.windows(track.thread), top, track.height);
    }
  }

  /**
   * Dims a track outside the chosen task.
   * @param {Frame} frame
   * @param {number[]} windows
   * @param {number} top
   * @param {number} height
   */
  #veil({ context, from, to, width }, windows, top, height) {
    const xs = [from, ...windows, to].map((time) => GUTTER + width * Math.min(Math.max((time - from) / (to - from), 0), 1));
    context.fillStyle = themeColour('veil');
    context.beginPath();
    for (let i = 0; i < xs.length; i += 2) context.rect(xs[i], top, xs[i + 1] - xs[i], height - 1);
    context.fill();
  }

  /**
   * Dims what lies outside a range.
   * @param {number} start
   * @param {number} end
   */
  #shade(start, end) {
    const [from, to] = this.#window;
    const [left, right] = [start, end].map((time) => this.#width * Math.min(Math.max((time - from) / (to - from), 0), 1));
    const shade = byId('shade');
    shade.hidden = end === Infinity;
    Object.assign(shade.style, { left: `${GUTTER}px`, width: `${this.#width}px`,
      borderLeftWidth: `${left}px`, borderRightWidth: `${Math.max(this.#width - Math.max(right, left + 2), 0)}px` });
  }

  /** @param {PointerEvent} event */
  #under({ target, offsetX, offsetY }) {
    const y = offsetY + this.scroller.scrollTop;
    const track = target === this.lanes ? this.#tracks.find(({ top, height }) => y >= top && y < top + height) : undefined;
    const [from, to] = this.#window;
    const slack = 3 * (to - from) / this.#width;
    return { track, item: track && offsetX >= GUTTER ? itemAt(track, y - track.top, this.#timeAt(offsetX), slack) : undefined };
  }

  /** @param {PointerEvent} event */
  #dragged({ offsetX }) {
    const start = this.#dragStart;
    if (start === undefined || Math.abs(offsetX - start) < LEAST_DRAG || Math.max(offsetX, start) <= GUTTER) return undefined;
    return [Math.min(start, offsetX), Math.max(start, offsetX)].map((x) => this.#timeAt(x));
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const range = this.#dragged(event);
    const { track, item } = range ? {} : this.#under(event);
    const { timelineEvents } = this.model;
    this.lanes.style.cursor = event.offsetX < GUTTER || (item && item.end > item.start) ? 'pointer' : '';
    if (range) {
      this.#shade(range[0], range[1]);
      showTip(event, [formatTime(range[1] - range[0]), `from ${formatTime(range[0])}`]);
    } else if (item) {
      const { name, start, end, value, unfinished } = item;
      showTip(event, [name.text, [name.kind, name.domain, timelineEvents.threadName(item.thread)].filter(Boolean).join(' · '),
        `${end > start ? `${formatTime(end - start)}${unfinished ? ', unfinished,' : ''} from` : 'At'} ${formatMoment(start, 1e3)}`,
        ...(value === null ? [] : [`Value: ${formatCount(value)}`])]);
    } else if (track && event.offsetX < GUTTER) {
      const { pid, tid, process } = timelineEvents.threads[track.thread];
      showTip(event, [track.title, `${tid ? `tid ${tid} · ` : ''}${process} pid ${pid}`]);
    } else if (event.target === this.ruler && event.offsetX >= GUTTER && this.model.data.startTime) {
      const time = this.#timeAt(event.offsetX);
      showTip(event, [formatClock(this.model.data.startTime, time, 1e6), `${formatMoment(time, 1e6)} after the start`]);
    } else {
      hideTip();
    }
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const { model } = this;
    const range = this.#dragged(event);
    const { track, item } = this.#under(event);
    if (this.#dragStart === undefined) return;
    this.#dragStart = undefined;
    hideTip();
    if (range) model.set({ range: rangeText(range[0], range[1]) });
    else if (item && item.end > item.start) model.set(model.filterFor(item));
    else if (event.offsetX >= GUTTER) model.set({ range: '' });
    else if (track) this.#clickThread(track, event.ctrlKey || event.metaKey || event.shiftKey);
  }

  /**
   * @param {Track} track
   * @param {boolean} adds to the chosen threads, or takes from them
   */
  #clickThread({ thread }, adds) {
    const chosen = [...this.#selection?.threads ?? []];
    const others = adds ? chosen.filter((each) => each !== thread) : [];
    this.#chooseThreads(chosen.includes(thread) && (adds || chosen.length === 1) ? others : [...others, thread]);
  }

  /** @param {number[]} threads */
  #chooseThreads(threads) {
    this.model.set({ thread: threads.map((thread) => this.model.timelineEvents.threads[thread].tid).filter(Boolean).join() });
  }

  /** @param {Track[]} tracks of which one should be in sight */
  #reveal(tracks) {
    const { scroller } = this;
    if (tracks.length && !tracks.some(({ top, height }) => top >= scroller.scrollTop && top + height <= scroller.scrollTop + scroller.clientHeight)) {
      scroller.scrollTop = tracks[0].top;
    }
  }

  /**
   * Moves and scales a range, and keeps it within the recording.
   * @param {number[]} range
   * @param {number} shift as a part of its length
   * @param {number} [factor]
   * @param {number} [pivot] the time that stays in its place
   */
  #changed([from, to], shift, factor = 1, pivot = (from + to) / 2) {
    const length = Math.min(Math.max((to - from) * factor, LEAST_WINDOW_NS), this.duration);
    const start = Math.min(Math.max(pivot - (pivot - from) * length / (to - from) + shift * length, 0), this.duration - length);
    return length < this.duration ? rangeText(start, start + length) : '';
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return hideTip();
    event.preventDefault();
    return this.model.set({ window: zooms
      ? this.#changed(this.#window, 0, Math.exp(event.deltaY / 250), this.#timeAt(event.offsetX))
      : this.#changed(this.#window, event.deltaX / this.#width) }, true);
  }

  /**
   * False for a key that is not the timeline's.
   * @param {string} key
   */
  press(key) {
    const { model } = this;
    const range = parseRange(model.get('range'));
    const threads = this.#tracks.filter(({ thread }) => model.timelineEvents.threads[thread].tid);
    const at = threads.findIndex(({ thread }) => this.#selection?.threads?.has(thread));
    const [shift, factor] = { a: [-0.2, 1], d: [0.2, 1], w: [0, 0.5], s: [0, 2] }[key] ?? [];
    const [step, growth] = { '[': [-1, 1], ']': [1, 1], '{': [0, 0.5], '}': [0, 2] }[key] ?? [];
    const [from, to] = this.#window;
    // Zooming goes towards the range.
    const pull = range && !shift ? (range[0] + range[1] - from - to) / 2 : 0;
    if (factor) model.set({ window: this.#changed([from + pull, to + pull], shift ?? 0, factor) }, true);
    else if (growth) model.set({ range: range ? this.#changed(range, step ?? 0, growth) : this.#changed(this.#window, 0, 0.1, this.#window[0]) }, true);
    else if (key === 'z' && range) model.set({ window: this.#changed(range, 0, 1.2) });
    else if (key === '0') model.set({ window: '' });
    else if (key === 't') model.set({ dock: this.#isOpen ? 'folded' : 'open' }, true);
    else if (key === 'j' || key === 'k') this.#chooseThreads([threads[at + (key === 'j' ? 1 : -1)]?.thread ?? []].flat());
    else return false;
    return true;
  }
}
