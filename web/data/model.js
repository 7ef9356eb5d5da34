// What the page shows, as it follows from the data and from the settings, which live in the URL.
import { unpack } from './pack.js';
import { groupBy, TimelineEvents } from './timeline_events.js';
import { CLASS_EVENTS, partsOf, Profile } from './profile.js';
import { rangeText, Selection } from './selection.js';
import { applySteps, parseSteps, stepsText } from './steps.js';

/** @import { Step } from './steps.js' */
/** @import { PageData } from './pack.js' */
/** @import { TimelineEvent } from './timeline_events.js' */

/**
 * Each is text, and empty by default.
 * @typedef {'tab' | 'event' | 'metric' | 'range' | 'thread' | 'state' | 'task' | 'search' | 'zoom'
 *   | 'inverted' | 'colour' | 'side' | 'function' | 'sort' | 'window' | 'dock' | 'theme' | 'steps' | 'versus'} Setting
 * @typedef {Partial<Record<Setting, string | number>>} Changes
 */

/** @type {Changes} */
export const NO_FILTERS = { range: '', thread: '', state: '', task: '', steps: '', versus: '' };

export class Model {
  /** @type {Map<number, Profile>} by view */
  #profiles = new Map();
  /** @type {Map<Profile, { steps: string, profile: Profile }>} what the latest steps leave of each */
  #stepped = new Map();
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
    /** A diff's rows. */
    this.changes = [...data.diff?.subtrees.map((change) => ({ ...change, withCallees: true })) ?? [], ...data.diff?.functions ?? []];
    /** The lines of each outermost class. */
    this.sources = groupBy(data.sources ?? [], ([name]) => name);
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
    const profile = this.#profiles.get(view) ?? new Profile(data, partsOf(data, await unpack(data.pack)));
    this.#profiles.set(view, profile);
    return profile;
  }

  get steps() {
    return parseSteps(this.get('steps'));
  }

  /**
   * Adds the step, or removes it if it is there.
   * @param {Step} step
   */
  toggleStep(step) {
    const others = this.steps.filter(([kind, name]) => kind !== step[0] || name !== step[1]);
    this.set({ steps: stepsText(others.length < this.steps.length ? others : [...others, step]), zoom: '' });
  }

  /** @param {Profile} whole */
  #selectIn(whole) {
    const steps = stepsText(this.steps);
    let stepped = this.#stepped.get(whole);
    if (stepped?.steps !== steps) this.#stepped.set(whole, stepped = { steps, profile: steps ? applySteps(whole, this.steps) : whole });
    return new Selection(this, whole, stepped.profile);
  }

  /** It is the same object for as long as the event and the filters stay. */
  async select() {
    const { view } = this.choice;
    const profile = await this.profileOf(view);
    const key = JSON.stringify([view, this.get('side'),
      ...Object.keys(NO_FILTERS).map((name) => this.#settings.get(name))]);
    if (this.#latest?.key !== key) this.#latest = { key, selection: this.#selectIn(profile) };
    return this.#latest.selection;
  }

  /**
   * Applies the selection's filters to the events that the summary tells of beside the chosen one.
   * @param {Selection} selection
   */
  async accompany(selection) {
    if (this.data.diff || selection.companions.size > 0) return;
    const events = [...CLASS_EVENTS.keys()].filter((event) => this.choices.some((choice) => choice.event === event));
    const profiles = await Promise.all(events.map((event) => this.profileOf(this.#plainChoice(event).view)));
    // The filters may have changed meanwhile.
    if (selection !== await this.select()) return;
    for (const profile of profiles.filter(({ endsInClasses }) => endsInClasses)) {
      selection.companions.set(profile.view.event, this.#selectIn(profile));
    }
  }

  /**
   * The settings that show a function of a diff, on the side where it is larger.
   * @param {{ name: string, change: number }} row
   * @returns {Changes}
   */
  linkTo({ name, change }) {
    return { tab: 'flame', search: `"${name}"`, side: change < 0 ? 'before' : '', zoom: '' };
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
