// Puts the page together: its tabs, menus, filters and keys.
import { button, byId, element } from './ui/dom.js';
import { FlameTab } from './views/flame_tab.js';
import { TASK_KINDS } from './data/timeline_events.js';
import { Model, NO_FILTERS } from './data/model.js';
import { STATES } from './data/profile.js';
import { showSummary } from './views/summary.js';
import { pressInTable } from './ui/table.js';
import { showChanges, showFunctions, showLines, showTasks } from './views/table_tabs.js';
import { Timeline } from './views/timeline.js';
import { formatMoment, visible } from './ui/wording.js';

/** @import { Selection, Setting } from './data/model.js' */

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {string} title
 * @property {string} panel the id of its element
 * @property {(selection: Selection) => void} show
 * @property {(key: string) => boolean} [press]
 */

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

  /** @param {Model} model */
  constructor(model) {
    const { data, timelineEvents } = this.model = model;
    const [first] = data.views;
    const hasSamples = data.views.some(({ whyEmpty }) => !whyEmpty);
    const hasTimes = !first.hosts &&
      (timelineEvents.parts.length > 0 || data.views.some((view) => !view.whyEmpty && !view.imported && !view.exact));
    const flame = new FlameTab(model);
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
    ].flatMap((tab) => tab || []);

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
    onChoice('state', (state) => model.set({ state }));
    search.addEventListener('input', () =>
      model.set({ search: search.value, ...(this.tab.name === 'summary' ? { tab: this.tabs[1].name } : {}) }, true));
    byId('theme').addEventListener('click', () => this.#switchTheme());
    byId('help').addEventListener('click', () => this.help.showModal());
    this.help.addEventListener('click', () => this.help.close());
    document.addEventListener('keydown', (event) => this.#press(event) && event.preventDefault());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.update());
    model.onChange = () => this.update();
  }

  get tab() {
    return this.tabs.find(({ name }) => name === this.model.get('tab')) ?? this.tabs[0];
  }

  /** @param {Tab} tab */
  #open(tab) {
    this.model.set({ tab: tab === this.tabs[0] ? '' : tab.name, sort: '' });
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
    const isEmpty = selection.sums.all === 0 && ['flame', 'functions', 'lines'].includes(tab.name);
    document.documentElement.dataset.theme = model.get('theme');
    document.body.dataset.tab = tab.name;
    this.tabs.forEach((each, i) => (byId('tabs').children[i].ariaSelected = `${each === tab}`));
    for (const panel of ['summary', 'flame', 'table']) byId(panel).hidden = isEmpty || panel !== tab.panel;
    byId('aside').hidden = true;
    byId('empty').hidden = !isEmpty;
    this.#showControls(selection);
    if (!isEmpty) tab.show(selection);
    byId('timeline').hidden = !this.timeline || (!!selection.profile.view.exact && tab.name !== 'timeline');
    this.timeline?.show(selection);
    document.body.ariaBusy = 'false';
  }

  /** @param {Selection} selection */
  #showControls(selection) {
    const { model, search } = this;
    const { event, metric } = model.choice;
    const { from, to, thread, task, state, marked, sums } = selection;
    const states = selection.profile.view.hasStates ? STATES.slice(0, -1) : [];
    fillMenu('event', [...new Set(model.choices.map((choice) => choice.event))].map((name) => [name, name]), event);
    fillMenu('metric', model.choices.filter((choice) => choice.event === event)
      .map((choice) => [choice.metric, choice.metric === 'ns' ? 'time' : choice.metric]), metric);
    fillMenu('state', [['', 'any state'], ...states.map((name) => /** @type {[string, string]} */ ([name, name]))],
      state === undefined ? '' : STATES[state]);

    /** @type {[Setting, string | false | undefined][]} */
    const filters = [
      ['range', to < Infinity && [from, to].map((time) => formatMoment(time, (to - from) / 10)).join(' – ')],
      ['thread', thread >= 0 && model.timelineEvents.threadName(thread)],
      ['task', task?.text],
    ];
    byId('filters').replaceChildren(...filters.flatMap(([setting, text]) => {
      if (!text) return [];
      const chip = button('button.chip', () => model.set({ [setting]: '' }), element('span', visible(text)));
      chip.title = `Remove the filter by ${setting}`;
      return chip;
    }));

    if (search.value !== model.get('search')) search.value = model.get('search');
    const matched = marked && sums.matching(marked);
    byId('matches').textContent = matched ? `Matches ${selection.describe(matched)}` : search.value && 'No match';
  }

  /** Undoes the search, the zoom or the filters: the first of them that is set. */
  #stepBack() {
    const { model } = this;
    if (model.get('search')) model.set({ search: '' }, true);
    else if (model.get('zoom') && this.tab.name === 'flame') model.set({ zoom: '' });
    else model.set(NO_FILTERS);
  }

  /**
   * False for a key that is left to the browser.
   * @param {KeyboardEvent} event
   */
  #press({ key, target, ctrlKey, metaKey, altKey }) {
    const inControl = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    if (this.help.open) return false;
    if ((key === 'f' && (ctrlKey || metaKey) && this.tab.name === 'flame') || (key === '/' && !inControl)) {
      this.search.select();
    } else if (target === this.search && (key === 'Escape' || key === 'Enter')) {
      this.search.blur();
      if (key === 'Escape') this.model.set({ search: '' }, true);
    } else if (inControl || metaKey || ctrlKey !== altKey || (key === 'Enter' && target instanceof HTMLButtonElement)) {
      // Ctrl with Alt is AltGr, which some keyboards need for brackets.
      return false;
    } else if (key === 'Escape') {
      this.#stepBack();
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
