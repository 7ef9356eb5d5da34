// Fills in the page, and connects the pointer, the keys and the search to the flame graph.
import { FlameGraph } from './flame.js';
import { colourOf, shadeOf, shadesIn } from './palette.js';
import { Profile } from './profile.js';
import { formatShare, formatValue, matcherFor, visible } from './wording.js';

/** @import { Fact, PageData } from './profile.js' */

const TIP_DISTANCE = 14;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Names come from the profiled program, so they only ever become text nodes.
 * @param {string} tag
 * @param {...(string | Node)} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {Fact[]} facts */
function showFacts(facts) {
  for (const { topic, text, worrying } of facts) {
    if (topic === 'Command') {
      byId('command').textContent = byId('command').title = visible(text);
      document.title = `${visible(text)} · pinspect`;
    } else {
      const row = element('div', element('dt', topic), element('dd', visible(text)));
      row.classList.toggle('worrying', worrying);
      byId('facts').append(row);
    }
  }
}

class Page {
  search = /** @type {HTMLInputElement} */ (byId('search'));
  reset = /** @type {HTMLButtonElement} */ (byId('reset'));

  /** @param {PageData} data */
  constructor(data) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId('graph'));
    this.metric = data.metric;
    this.profile = new Profile(data);
    this.graph = new FlameGraph(this.profile, canvas, byId('scroller'));

    canvas.addEventListener('mousemove', (event) => this.hover(event));
    canvas.addEventListener('mouseleave', () => this.hover(undefined));
    canvas.addEventListener('wheel', () => this.hover(undefined), { passive: true });
    canvas.addEventListener('click', (event) => this.zoom(this.graph.boxUnder(event)));
    this.reset.addEventListener('click', () => this.zoom(0));
    this.search.addEventListener('input', () => this.mark());
    document.addEventListener('keydown', (event) => this.press(event));
  }

  show() {
    for (const shade of shadesIn(this.profile)) {
      const item = element('li', shade.name);
      item.style.setProperty('--swatch', colourOf(shade));
      byId('legend').append(item);
    }
    this.zoom(0);
  }

  /** @param {number} value */
  describe(value) {
    return `${formatValue(value, this.metric)}, ${formatShare(value, this.profile.total[0])}`;
  }

  /** @param {number | undefined} box */
  zoom(box) {
    if (box === undefined) return;
    const name = visible(this.profile.labelOf(box).text);
    byId('status').textContent = `${name}: ${this.describe(this.profile.total[box])}`;
    byId('tip').hidden = true;
    this.reset.disabled = box === 0;
    this.graph.hovered = undefined;
    this.graph.zoom(box);
  }

  mark() {
    const { graph, profile, search } = this;
    const matches = matcherFor(search.value);
    const root = profile.labelOf(0);
    graph.marked = search.value
      ? profile.labels.map((label) => label !== root && matches(label.text))
      : undefined;
    const total = graph.marked && profile.totalOf(graph.marked);
    byId('matches').textContent =
      total ? `Matches ${this.describe(total)}` : search.value && 'No match';
    graph.draw();
  }

  /** @param {MouseEvent | undefined} event */
  hover(event) {
    const box = event && this.graph.boxUnder(event);
    if (box !== this.graph.hovered) {
      this.graph.hovered = box;
      this.graph.canvas.style.cursor = box === undefined ? '' : 'pointer';
      this.graph.draw();
    }
    byId('tip').hidden = box === undefined;
    if (event && box !== undefined) this.showTip(box, event);
  }

  /**
   * @param {number} box
   * @param {MouseEvent} event
   */
  showTip(box, { clientX, clientY }) {
    const { profile } = this;
    const { text, kind, module } = profile.labelOf(box);
    const { name } = shadeOf(profile, box);
    const origin = kind === 'java' && name !== 'Java'
      ? ['Java', `mostly: ${name}`]
      : [name, module];
    const tip = byId('tip');

    byId('tip-name').textContent = visible(text);
    byId('tip-origin').textContent = visible(origin.filter(Boolean).join(' · '));
    byId('tip-total').textContent = `Total: ${this.describe(profile.total[box])}`;
    byId('tip-self').textContent = `Self: ${this.describe(profile.self[box])}`;

    const x = Math.min(clientX + TIP_DISTANCE, innerWidth - tip.offsetWidth - TIP_DISTANCE);
    const fitsBelow = clientY + TIP_DISTANCE + tip.offsetHeight < innerHeight;
    const y = fitsBelow ? clientY + TIP_DISTANCE : clientY - TIP_DISTANCE - tip.offsetHeight;
    tip.style.translate = `${Math.max(x, 0)}px ${Math.max(y, 0)}px`;
  }

  /**
   * Where an arrow key leads: to the caller, the largest callee, or a neighbour.
   * @param {string} key
   */
  boxTowards(key) {
    const { profile } = this;
    const { focus } = this.graph;
    if (key === 'ArrowUp') return profile.parent[focus];
    if (key === 'ArrowDown') {
      return profile.children(focus).sort((a, b) => profile.total[b] - profile.total[a])[0];
    }
    const siblings = focus === 0 ? [] : profile.children(profile.parent[focus]);
    return siblings[siblings.indexOf(focus) + (key === 'ArrowLeft' ? -1 : 1)];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { key } = event;
    const typing = event.target === this.search;
    if (key === 'Escape') {
      this.search.value = '';
      this.search.blur();
      this.mark();
      if (!typing) this.zoom(0);
    } else if ((key === '/' && !typing) || (key === 'f' && (event.ctrlKey || event.metaKey))) {
      this.search.select();
    } else if (key.startsWith('Arrow') && !typing && !event.altKey && !event.metaKey) {
      this.zoom(this.boxTowards(key));
    } else {
      return;
    }
    event.preventDefault();
  }
}

/** @param {PageData} data */
function main(data) {
  showFacts(data.facts);
  if (data.whyEmpty) {
    byId('empty').textContent = `No samples: ${data.whyEmpty}.`;
    byId('empty').hidden = false;
    for (const part of ['controls', 'extent', 'footer']) byId(part).hidden = true;
  } else {
    new Page(data).show();
  }
}

main(JSON.parse(byId('data').textContent ?? ''));
