// The menu of a box or a row, which adds the filters of frames.
import { button, byId, hideTip } from '../ui/dom.js';
import { homeOf } from '../ui/palette.js';
import { STEP_TITLES } from '../data/steps.js';
import { splitName, visible } from '../ui/wording.js';

/** @import { Selection } from '../data/selection.js' */
/** @import { Step } from '../data/steps.js' */

export function closeMenu() {
  byId('menu').hidden = true;
}

/**
 * @param {Selection} selection
 * @param {number} id of a label
 * @param {{ clientX: number, clientY: number, preventDefault?: () => void }} place
 */
export function openMenu({ model, profile }, id, place) {
  const label = profile.labels[id];
  if (['group', 'marker'].includes(label.kind)) return;
  const home = label.kind === 'class' || !(label.module || ['java', 'kernel'].includes(label.kind)) ? '' : homeOf(label);
  /** @type {Step[]} */
  const steps = [['focus', label.text], ['exclude', label.text], ['hide', label.text], ['fold', home], ['fold-recursion', '']];
  const menu = byId('menu');
  menu.replaceChildren(...steps.filter(([kind, name]) => name || kind !== 'fold').map((step) => {
    const name = step[1] === label.text ? splitName(label)[1] : visible(step[1]);
    const item = button('button', () => model.toggleStep(step), `${STEP_TITLES.get(step[0])} ${name}`.trim());
    item.role = 'menuitem';
    return item;
  }));
  place.preventDefault?.();
  hideTip();
  menu.hidden = false;
  menu.style.translate = `${Math.max(Math.min(place.clientX, innerWidth - menu.offsetWidth), 0)}px ${
    Math.max(Math.min(place.clientY, innerHeight - menu.offsetHeight), 0)}px`;
  menu.querySelector('button')?.focus();
}

/**
 * False for a key that is left to the browser.
 * @param {string} key
 */
export function pressInMenu(key) {
  const item = document.activeElement;
  const next = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling }[key];
  if (next instanceof HTMLElement) next.focus();
  if (key === 'Escape' || key === 'Tab') closeMenu();
  return key !== 'Enter' && key !== ' ';
}
