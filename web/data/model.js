// What the page shows, as it follows from the data and from the settings, which live in the URL.
import { unpack } from './pack.js';
import { groupBy, TimelineEvents, windowsOf } from './timeline_events.js';
import { CLASS_EVENTS, Profile, STATES, Sums } from './profile.js';
import { formatShare, formatValue, matcherFor } from '../ui/wording.js';

/** @import { PageData } from './pack.js' */
/** @import { TimelineEvent } from './timeline_events.js' */

/**
 * Each is text, and empty by default.
 * @typedef {'tab' | 'event' | 'metric' | 'range' | 'thread' | 'state' | 'task' | 'search' | 'zoom'
 *   | 'inverted' | 'colour' | 'side' | 'function' | 'sort' | 'window' | 'dock' | 'theme'} Setting
 * @typedef {Partial<Record<Setting, string | number>>} Changes
 */

/** @type {Changes} */
export const NO_FILTERS = { range: '', thread: '', state: '', task: '' };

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

/** The part that one event and the filters select. */
export class Selection {
  /** @type {{ query: string, marked: boolean[] } | undefined} */
  #search;
  from = 0;
  to = Infinity;
  /** @type {Sums | undefined} the other side of a diff */
  other;
  /** @type {Map<string, Selection>} by event, those of CLASS_EVENTS; see Model.accompany() */
  companions = new Map();

  /**
   * @param {Model} model
   * @param {Profile} profile
   */
  constructor(model, profile) {
    const { timelineEvents, data } = model;
    const state = STATES.indexOf(model.get('state'));
    this.model = model;
    this.profile = profile;
    if (!profile.view.exact) [this.from, this.to] = parseRange(model.get('range')) ?? [0, Infinity];
    this.thread = timelineEvents.threads.findIndex(({ tid }) => tid > 0 && `${tid}` === model.get('thread'));
    this.state = profile.view.hasStates && state >= 0 ? state : undefined;
    this.task = profile.view.exact ? undefined : timelineEvents.names.find(({ id }) => `${id}` === model.get('task'));
    this.spans = this.task && groupBy(
      timelineEvents.of(this.task.kind).filter(({ name }) => name === this.task), ({ thread }) => thread);
    this.isFiltered = this.to < Infinity || this.thread >= 0 || this.state !== undefined || !!this.task;

    if (data.diff) {
      const side = model.get('side') === 'before' ? 0 : 1;
      [this.sums, this.other] = [side, 1 - side].map((wanted) =>
        new Sums(profile, { windows: (thread) => (thread === wanted ? [0, Infinity] : []) }));
    } else {
      this.sums = new Sums(profile, { windows: (thread) => this.#windows(thread), state: this.state });
    }
  }

  /** @param {number} thread */
  #windows(thread) {
    if (this.thread >= 0 && thread !== this.thread) return [];
    if (!this.spans) return [this.from, this.to];
    const owners = [...this.spans].filter(([owner]) => this.model.timelineEvents.concerns(owner, thread));
    return windowsOf(owners.flatMap(([, spans]) => spans), this.from, this.to);
  }

  /**
   * The timeline events of some kinds that touch the range and concern the thread.
   * @param {string[]} kinds
   * @returns {TimelineEvent[]}
   */
  timelineEvents(...kinds) {
    const { timelineEvents } = this.model;
    return timelineEvents.of(...kinds).filter(({ start, end, thread }) =>
      start < this.to && end > this.from && (this.thread < 0 || timelineEvents.concerns(thread, this.thread)));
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

export class Model {
  /** @type {Map<number, Profile>} by view */
  #profiles = new Map();
  #settings = new URLSearchParams();
  /** @type {{ key: string, selection: Selection } | undefined} */
  #latest;
  /** Is called after each change of the settings. */
  onChange = () => {};

  /**
   * @param {PageData} data
   * @param {TimelineEvents} timelineEvents
   */
  constructor(data, timelineEvents) {
    this.data = data;
    this.timelineEvents = timelineEvents;
    /** Each event in each of its metrics. */
    this.choices = data.views.flatMap(({ event, metric, interval }, view) =>
      [...new Set(interval ? [metric, 'samples', 'ns'] : [metric])].map((each) => ({ event, metric: each, view })));
    this.#readUrl();
    addEventListener('hashchange', () => {
      this.#readUrl();
      this.onChange();
    });
  }

  /** @param {PageData} data */
  static async load(data) {
    return new Model(data, new TimelineEvents(data, data.timeline ? await unpack(data.timeline) : undefined));
  }

  #readUrl() {
    this.#settings = new URLSearchParams(location.hash.slice(1));
  }

  /** @param {Setting} name */
  get(name) {
    return this.#settings.get(name) ?? '';
  }

  /**
   * @param {Changes} changes
   * @param {boolean} [passing] leaves no step for the Back button
   */
  set(changes, passing = false) {
    const before = `${this.#settings}`;
    for (const [name, value] of Object.entries(changes)) {
      if (value === '') this.#settings.delete(name);
      else this.#settings.set(name, `${value}`);
    }
    if (`${this.#settings}` === before) return;
    try {
      history[passing ? 'replaceState' : 'pushState'](null, '', `#${this.#settings}`);
    } catch (error) {
      // A sandboxed frame has no history, and Safari limits the rate.
      if (!(error instanceof DOMException)) throw error;
    }
    this.onChange();
  }

  get choice() {
    const event = this.choices.find((choice) => choice.event === this.get('event'))?.event ?? this.choices[0].event;
    const some = this.choices.filter((choice) => choice.event === event);
    return some.find(({ metric }) => metric === this.get('metric')) ?? this.#plainChoice(event);
  }

  /**
   * Allocations are best told in bytes, and waits in time.
   * @param {string} event
   */
  #plainChoice(event) {
    const some = this.choices.filter((choice) => choice.event === event);
    return some.find(({ metric }) => CLASS_EVENTS.has(event) && metric !== 'samples') ?? some[0];
  }

  /** @param {number} view */
  async profileOf(view) {
    const data = this.data.views[view];
    const profile = this.#profiles.get(view) ?? new Profile(data, await unpack(data.pack));
    this.#profiles.set(view, profile);
    return profile;
  }

  /** It is the same object for as long as the event and the filters stay. */
  async select() {
    const { view } = this.choice;
    const profile = await this.profileOf(view);
    const key = JSON.stringify([view, this.get('side'),
      ...Object.keys(NO_FILTERS).map((name) => this.#settings.get(name))]);
    if (this.#latest?.key !== key) this.#latest = { key, selection: new Selection(this, profile) };
    return this.#latest.selection;
  }

  /**
   * Applies the selection's filters to the events that the summary tells of beside the chosen one.
   * @param {Selection} selection
   */
  async accompany(selection) {
    if (selection.other || selection.companions.size > 0) return;
    const events = [...CLASS_EVENTS.keys()].filter((event) => this.choices.some((choice) => choice.event === event));
    const profiles = await Promise.all(events.map((event) => this.profileOf(this.#plainChoice(event).view)));
    // The filters may have changed meanwhile.
    if (selection !== await this.select()) return;
    for (const profile of profiles.filter(({ endsInClasses }) => endsInClasses)) {
      selection.companions.set(profile.view.event, new Selection(this, profile));
    }
  }

  /**
   * The settings that narrow every view to one span.
   * @param {TimelineEvent} span
   * @returns {Changes}
   */
  filterFor({ start, end, thread, name }) {
    const tid = name.kind === 'overlapped' ? 0 : this.timelineEvents.threads[thread].tid;
    return { range: rangeText(start, end), thread: tid || '', task: '' };
  }
}
