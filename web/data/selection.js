// The part of a recording that one event and the filters select.
import { groupBy, timeWithin, windowsOf } from './timeline_events.js';
import { STATES, Sums } from './profile.js';
import { formatShare, formatValue, matcherFor } from '../ui/wording.js';

/** @import { Model } from './model.js' */
/** @import { Profile } from './profile.js' */
/** @import { TimelineEvent } from './timeline_events.js' */

const ALWAYS = [0, Infinity];

/** @param {string} text */
export function parseRange(text) {
  const [from, to] = text.split('-').map(Number);
  return from >= 0 && to > from ? [from, to] : undefined;
}

/**
 * @param {number} from
 * @param {number} to
 */
export function rangeText(from, to) {
  return `${Math.floor(from)}-${Math.max(Math.ceil(to), Math.floor(from) + 1)}`;
}

export class Selection {
  /** @type {{ query: string, marked: boolean[] } | undefined} */
  #search;
  /** @type {Map<number, number[]>} by thread */
  #windows = new Map();
  /** @type {Sums | undefined} the other side of a diff, or the range that this is compared with */
  other;
  /** @type {Map<string, Selection>} by event, those of CLASS_EVENTS; see Model.accompany() */
  companions = new Map();
  from = 0;
  to = Infinity;

  /**
   * @param {Model} model
   * @param {Profile} whole
   * @param {Profile} profile what the steps leave of it
   */
  constructor(model, whole, profile) {
    const { timelineEvents, data } = model;
    const { view } = profile;
    const tids = model.get('thread').split(',').map(Number);
    const threads = [...timelineEvents.threads.keys()].filter((thread) => timelineEvents.threads[thread].tid > 0 && tids.includes(timelineEvents.threads[thread].tid));
    const states = STATES.reduce((bits, name, i) => bits | Number(model.get('state') === name || (model.get('state') === 'waiting' && i > 0)) << i, 0);
    // The samples' times are known only to a tick.
    const rangeOf = (/** @type {string} */ text) => (view.exact ? undefined : parseRange(text)?.map((time) => time - time % (view.tick ?? 1)));
    this.model = model;
    this.whole = whole;
    this.profile = profile;
    [this.from, this.to] = rangeOf(model.get('range')) ?? ALWAYS;
    this.versus = rangeOf(model.get('versus'));
    this.threads = threads.length ? new Set(threads) : undefined;
    this.states = view.hasStates && states ? states : undefined;
    this.task = view.exact ? undefined : timelineEvents.names.find(({ id }) => `${id}` === model.get('task'));
    this.spans = this.task && groupBy(
      timelineEvents.of(this.task.kind).filter(({ name }) => name === this.task), ({ thread }) => thread);
    this.isFiltered = this.to < Infinity || !!this.threads || !!this.states || !!this.task || profile !== whole;

    if (data.diff) {
      const side = model.get('side') === 'before' ? 0 : 1;
      [this.sums, this.other] = [side, 1 - side].map((wanted) =>
        new Sums(profile, { windows: (thread) => (thread === wanted ? ALWAYS : []) }));
    } else {
      this.sums = this.#sum([this.from, this.to]);
      this.other = this.versus && this.#sum(this.versus);
    }
  }

  /** @param {number[]} range */
  #sum([from, to]) {
    return new Sums(this.profile, { windows: (thread) => this.windows(thread), from, to, states: this.states, ofTasks: !!this.task });
  }

  /**
   * When a thread is selected, whatever the range.
   * @param {number} thread
   */
  windows(thread) {
    const { timelineEvents } = this.model;
    if (this.threads && !this.threads.has(thread)) return [];
    if (!this.spans) return ALWAYS;
    if (!this.#windows.has(thread)) {
      const owners = [...this.spans].filter(([owner]) => timelineEvents.concerns(owner, thread));
      this.#windows.set(thread, windowsOf(owners.flatMap(([, spans]) => spans), 0, Infinity));
    }
    return this.#windows.get(thread) ?? [];
  }

  /** When any of the selected threads is in the selected task, within the range. */
  get anyWindows() {
    const to = Math.min(this.to, this.model.data.duration ?? 0);
    return this.spans ? windowsOf([...this.spans.values()].flat().filter((span) => this.#concerns(span)), this.from, to) : [this.from, to];
  }

  /** @param {TimelineEvent} event */
  #concerns({ thread }) {
    return !this.threads || [...this.threads].some((chosen) => this.model.timelineEvents.concerns(thread, chosen));
  }

  /**
   * The timeline events of some kinds that touch the range and concern the threads.
   * @param {string[]} kinds
   * @returns {TimelineEvent[]}
   */
  eventsInRange(...kinds) {
    return this.model.timelineEvents.of(...kinds).filter((event) => event.start < this.to && event.end > this.from && this.#concerns(event));
  }

  /**
   * Those of them that touch the selected task too.
   * @param {string[]} kinds
   */
  timelineEvents(...kinds) {
    const events = this.eventsInRange(...kinds);
    const shared = this.anyWindows;
    return this.task ? events.filter((event) => timeWithin(event, this.#windowsFor(event, shared)) > 0) : events;
  }

  /**
   * @param {TimelineEvent} event
   * @param {number[]} shared
   */
  #windowsFor({ thread }, shared) {
    return this.model.timelineEvents.threads[thread].tid ? this.windows(thread) : shared;
  }

  /**
   * The part of their time that is selected.
   * @param {TimelineEvent[]} spans
   */
  timeIn(spans) {
    const shared = this.anyWindows;
    return spans.reduce((sum, span) => sum + timeWithin(
      { ...span, start: Math.max(span.start, this.from), end: Math.min(span.end, this.to) }, this.#windowsFor(span, shared)), 0);
  }

  /** The labels that the search matches, if there is one. */
  get marked() {
    const query = this.model.get('search');
    if (query && this.#search?.query !== query) {
      const matches = matcherFor(query);
      this.#search = { query, marked: this.profile.labels.map(({ text }, id) => id > 0 && matches(text)) };
    }
    return query ? this.#search?.marked : undefined;
  }

  /** @param {number} value */
  amount(value) {
    const { metric } = this.model.choice;
    return formatValue(metric === 'ns' ? value * (this.profile.view.interval || 1) : value, metric);
  }

  /** @param {number} value */
  share(value) {
    return formatShare(value, this.sums.all);
  }

  /** @param {number} value */
  describe(value) {
    return `${this.amount(value)}, ${this.share(value)}`;
  }
}
