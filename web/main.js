// Puts the page together: its tabs, menus, filters and keys.
import { button, byId, element } from './ui/dom.js';
import { closeMenu, pressInMenu } from './views/menu.js';
import { HeatMap } from './views/heat_map.js';
import { STEP_TITLES } from './data/steps.js';
import { FlameTab } from './views/flame_tab.js';
import { TASK_KINDS } from './data/timeline_events.js';
import { Model, NO_FILTERS } from './data/model.js';
import { STATES } from './data/profile.js';
import { showSummary } from './views/summary.js';
import { pressInTable } from './ui/table.js';
import { showChanges, showFunctions, showLines, showTasks } from './views/table_tabs.js';
import { Timeline } from './views/timeline.js';
import { formatCount, formatMoment, matcherFor, visible } from './ui/wording.js';

/** @import { Setting } from './data/model.js' */
/** @import { Selection } from './data/selection.js' */

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {string} title
 * @property {string} panel the id of its element
 * @property {(selection: Selection) => void} show
 * @property {(key: string) => boolean} [press]
 */

/** A recording of this many ns has a heat map, and one of that many opens with it. */
const HEAT_MAP_FROM = 5e9;
const HEAT_MAP_FIRST_FROM = 600e9;

/**
 * @param {string} id of a <select>
 * @param {[value: string, text: string][]} options
 * @param {string} value
 */
function fillMenu(id, options, value) {
  const menu = /** @type {HTMLSelectElement} */ (byId(id));
  menu.replaceChildren(...options.map(([each, text]) => new Option(visible(text), each)));
  menu.value = value;
  menu.hidden = options.length < 2;
}

class Page {
  search = /** @type {HTMLInputElement} */ (byId('search'));
  help = /** @type {HTMLDialogElement} */ (byId('keys'));
  #updates = 0;
  /** Whether the focus was last moved with Tab. Only then does a control keep the keys. */
  #byKeyboard = false;
  /** @type {Map<Tab, string>} */
  #sorts = new Map();

  /** @param {Model} model */
  constructor(model) {
    const { data, timelineEvents } = this.model = model;
    const [first] = data.views;
    const hasSamples = data.views.some(({ whyEmpty }) => !whyEmpty);
    const hasTimes = !first.hosts &&
      (timelineEvents.parts.length > 0 || data.views.some((view) => !view.whyEmpty && !view.imported && !view.exact));
    const flame = new FlameTab(model);
    const heatMap = hasSamples && hasTimes && !data.diff && (data.duration ?? 0) >= HEAT_MAP_FROM && new HeatMap(model);
    const table = { panel: 'table', press: (/** @type {string} */ key) => pressInTable(byId('rows'), key) };
    this.timeline = !data.diff && hasTimes ? new Timeline(model) : undefined;
    /** @type {Tab[]} */
    this.tabs = [
      { name: 'summary', title: 'Summary', panel: 'summary', show: showSummary },
      hasSamples && { name: 'flame', title: 'Flame graph', panel: 'flame',
        show: flame.show.bind(flame), press: flame.press.bind(flame) },
      !!data.diff && { name: 'changes', title: 'Changes', show: showChanges, ...table },
      hasSamples && !data.diff && { name: 'functions', title: 'Functions', show: showFunctions, ...table },
      hasSamples && !data.diff && !first.hosts && { name: 'lines', title: 'Hot lines', show: showLines, ...table },
      timelineEvents.of(...TASK_KINDS).length > 0 && { name: 'tasks', title: 'Tasks', show: showTasks, ...table },
      !!this.timeline && { name: 'timeline', title: 'Timeline', panel: '', show() {} },
      heatMap && { name: 'heat', title: 'Heat map', panel: 'flame', press: flame.press.bind(flame),
        show: flame.show.bind(flame) },
    ].flatMap((tab) => tab || []);
    this.heatMap = heatMap || undefined;
    this.firstTab = this.tabs[heatMap && (data.duration ?? 0) >= HEAT_MAP_FIRST_FROM ? this.tabs.length - 1 : 0];

    const command = first.facts.find(({ topic }) => topic === 'Command' || topic === 'Fleet')?.text ?? (data.diff ? 'diff' : 'profile');
    byId('command').textContent = byId('command').title = visible(command);
    document.title = `${visible(command)} · pinspect`;
    this.search.hidden = this.tabs.length === 1;
    byId('tabs').append(...this.tabs.map((tab) => {
      const made = button('button', () => this.#open(tab), tab.title);
      made.role = 'tab';
      return made;
    }));
    this.#listen();
  }

  #listen() {
    const { model, search } = this;
    /** @type {(id: string, act: (value: string) => void) => void} */
    const onChoice = (id, act) =>
      byId(id).addEventListener('change', () => act(/** @type {HTMLSelectElement} */ (byId(id)).value));
    onChoice('event', (event) => model.set({ event, zoom: '', function: '' }));
    onChoice('metric', (metric) => {
      const same = model.data.views[model.choice.view].interval;
      model.set(same ? { metric } : { metric, zoom: '', function: '' });
    });
    onChoice('threads', (thread) => model.set({ thread }));
    onChoice('state', (state) => model.set({ state }));
    search.addEventListener('input', () =>
      model.set({ search: search.value, ...(this.tab.name === 'summary' ? { tab: this.tabs[1].name } : {}) }, model.get('search') !== ''));
    byId('theme').addEventListener('click', () => this.#switchTheme());
    byId('help').addEventListener('click', () => this.help.showModal());
    this.help.addEventListener('click', () => this.help.close());
    document.addEventListener('pointerdown', ({ target }) => {
      this.#byKeyboard = false;
      if (!byId('menu').contains(/** @type {Node} */ (target))) closeMenu();
    });
    document.addEventListener('keydown', (event) => this.#press(event) && event.preventDefault());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.update());
    model.onChange = () => this.update();
  }

  get tab() {
    return this.tabs.find(({ name }) => name === this.model.get('tab')) ?? this.firstTab;
  }

  /** @param {Tab} tab */
  #open(tab) {
    this.#sorts.set(this.tab, this.model.get('sort'));
    this.model.set({ tab: tab === this.firstTab ? '' : tab.name, sort: this.#sorts.get(tab) ?? '' });
  }

  #switchTheme() {
    const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
    const next = (this.model.get('theme') || preferred) === 'dark' ? 'light' : 'dark';
    this.model.set({ theme: next === preferred ? '' : next }, true);
  }

  async update() {
    const turn = ++this.#updates;
    document.body.ariaBusy = 'true';
    const selection = await this.model.select();
    if (this.tab.name === 'summary') await this.model.accompany(selection);
    if (turn !== this.#updates) return;

    const { tab, model } = this;
    const isEmpty = selection.sums.all === 0 && ['flame', 'heat', 'functions', 'lines'].includes(tab.name);
    closeMenu();
    document.documentElement.dataset.theme = model.get('theme');
    document.body.dataset.tab = tab.name;
    this.tabs.forEach((each, i) => (byId('tabs').children[i].ariaSelected = `${each === tab}`));
    for (const panel of ['summary', 'flame', 'table']) byId(panel).hidden = isEmpty || panel !== tab.panel;
    byId('aside').hidden = true;
    byId('empty').hidden = !isEmpty;
    this.#showControls(selection);
    byId('heat').hidden = tab.name !== 'heat';
    if (tab.name === 'heat') this.heatMap?.show(selection);
    if (!isEmpty) tab.show(selection);
    byId('timeline').hidden = !this.timeline || tab.name === 'heat' || (!!selection.profile.view.exact && tab.name !== 'timeline');
    this.timeline?.show(selection);
    document.body.ariaBusy = 'false';
  }

  /** @param {Selection} selection */
  #showControls(selection) {
    const { model, search } = this;
    const { event, metric } = model.choice;
    const { states, marked, sums, other } = selection;
    const stateNames = selection.profile.view.hasStates ? [...STATES.slice(0, -1), 'waiting'] : [];
    fillMenu('event', [...new Set(model.choices.map((choice) => choice.event))].map((name) => [name, name]), event);
    fillMenu('metric', model.choices.filter((choice) => choice.event === event)
      .map((choice) => [choice.metric, choice.metric === 'ns' ? 'time' : choice.metric]), metric);
    fillMenu('state', [['', 'any state'], ...stateNames.map((name) => /** @type {[string, string]} */ ([name, name]))], states ? model.get('state') : '');
    this.#showFilters(selection);

    if (search.value !== model.get('search')) search.value = model.get('search');
    const [matched, otherMatched] = [sums, other].map((side) => marked && side?.matching(marked));
    byId('matches').textContent = matched ? `Matches ${selection.describe(matched)}`
      : otherMatched ? 'Matches only on the other side' : search.value && (matcherFor(search.value).problem ?? 'No match');
    byId('next-match').hidden = true;
  }

  /** @param {Selection} selection */
  #showFilters({ from, to, versus, threads, task }) {
    const { model, model: { timelineEvents } } = this;
    /** @type {[string, string][]} */
    const pools = timelineEvents.pools().map(({ name, tids }) => [tids.join(), tids.length > 1 ? `${name} (${tids.length})` : name.endsWith('*')
      ? timelineEvents.threads.find(({ tid }) => tid === tids[0])?.name ?? name : name || `thread ${tids[0]}`]);
    const pool = pools.find(([tids]) => tids === model.get('thread'));
    const chosen = threads && (threads.size === 1 ? timelineEvents.threadName([...threads][0]) : pool?.[1] ?? formatCount(threads.size, 'threads'));
    /** @type {[string, string][]} */
    const own = chosen && !pool ? [[model.get('thread'), chosen]] : [];
    fillMenu('threads', [['', 'all threads'], ...own, ...pools.sort((a, b) => a[1].localeCompare(b[1]))], chosen ? model.get('thread') : '');

    const rangeName = (/** @type {number[]} */ range) => range.map((time) => formatMoment(time, (range[1] - range[0]) / 100)).join(' – ');
    /** @type {[Setting, string | false | undefined][]} */
    const filters = [['range', to < Infinity && rangeName([from, to])], ['versus', versus && `compared with ${rangeName(versus)}`],
      ['thread', chosen], ['task', task?.text]];
    /** @type {(text: string, remove: () => void) => HTMLElement} */
    const chip = (text, remove) => Object.assign(button('button.chip', remove, element('span', visible(text))), { title: `Remove: ${visible(text)}` });
    byId('filters').replaceChildren(
      ...filters.flatMap(([setting, text]) => (text ? chip(text, () => model.set({ [setting]: '' })) : [])),
      ...model.steps.map((step) => chip(`${STEP_TITLES.get(step[0])} ${step[1]}`.trim(), () => model.toggleStep(step))));
  }

  /** Undoes the search, the zoom, the last step or the other filters: the first of them that is set. */
  #stepBack() {
    const { model } = this;
    if (model.get('search')) model.set({ search: '' }, true);
    else if (model.get('zoom') && this.tab.panel === 'flame') model.set({ zoom: '' });
    else if (model.steps.length) model.toggleStep(model.steps[model.steps.length - 1]);
    else model.set(NO_FILTERS);
  }

  /**
   * False for a key that is left to the browser.
   * @param {KeyboardEvent} event
   */
  #press({ key, target, ctrlKey, metaKey, altKey }) {
    if (this.help.open) return false;
    if (!byId('menu').hidden) return pressInMenu(key);
    this.#byKeyboard ||= key === 'Tab';
    const isClicked = !this.#byKeyboard && (target instanceof HTMLSelectElement || target instanceof HTMLButtonElement);
    const inControl = !isClicked && (target instanceof HTMLInputElement || target instanceof HTMLSelectElement);
    if (isClicked) target.blur();
    if ((key === 'f' && (ctrlKey || metaKey) && this.tab.panel === 'flame') || (key === '/' && !inControl)) {
      this.search.select();
    } else if (target === this.search && (key === 'Escape' || key === 'Enter')) {
      this.search.blur();
      if (key === 'Escape') this.model.set({ search: '' }, true);
    } else if (inControl || metaKey || ctrlKey !== altKey || (key === 'Enter' && !isClicked && target instanceof HTMLButtonElement)) {
      // Ctrl with Alt is AltGr, which some keyboards need for brackets.
      return false;
    } else if (key === 'Escape') {
      this.#stepBack();
    } else if (key === 'o') {
      this.model.toggleStep(['my-code', '']);
    } else if (key === '?') {
      this.help.showModal();
    } else if (this.tabs[Number(key) - 1]) {
      this.#open(this.tabs[Number(key) - 1]);
    } else {
      return this.tab.press?.(key) || (!byId('timeline').hidden && this.timeline?.press(key));
    }
    return true;
  }
}

Model.load(JSON.parse(byId('data').textContent ?? '')).then((model) => new Page(model).update());
