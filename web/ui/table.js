// A sortable table that shows its first rows, and more on demand.
import { button, element } from './dom.js';
import { formatCount } from './wording.js';

/** @import { Model } from '../data/model.js' */

/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {(row: Row) => string | Node} cell
 * @property {(row: Row) => number | string} [key] numbers sort downwards first, and texts upwards
 * @property {string} [style] a class of page.css
 */

/**
 * @template Row
 * @typedef {object} TableContent
 * @property {TableColumn<Row>[]} columns the first that has a key gives the default order
 * @property {Row[]} rows
 * @property {string} [caption]
 * @property {(row: Row) => void} [choose]
 * @property {(row: Row, event: MouseEvent) => void} [menu]
 * @property {(row: Row) => boolean} [isChosen]
 */

const ROWS_AT_ONCE = 100;

/** @type {Map<string, { count: number, top: number, choice: string }>} where each tab's table was left */
const places = new Map();

/**
 * @template Row
 * @param {Model} model
 * @param {TableContent<Row>} content
 * @returns {HTMLElement} its head
 */
function sortRows(model, { columns, rows }) {
  const setting = model.get('sort');
  const sortable = columns.filter(({ key }) => key);
  const named = sortable.find(({ title }) => title === setting.replace(/^-/, ''));
  const sorted = named ?? sortable[0];
  const reversed = !!named && setting.startsWith('-');
  const key = /** @type {(row: Row) => number | string} */ (sorted.key);
  const upwards = (rows.length > 0 && typeof key(rows[0]) === 'string') !== reversed;
  rows.sort((a, b) => (key(a) === key(b) ? 0 : (key(a) < key(b)) === upwards ? -1 : 1));

  return element('thead', element('tr', ...columns.map((column) => {
    const next = column === sorted && !reversed ? `-${column.title}` : column.title;
    const cell = element(`th.${column.style ?? 'number'}`,
      column.key ? button('button', () => model.set({ sort: next }, true), column.title) : column.title);
    if (column === sorted) cell.ariaSort = upwards ? 'ascending' : 'descending';
    return cell;
  })));
}

/**
 * Replaces what the holder shows. The focus and the place stay, unless another row is chosen.
 * @template Row
 * @param {HTMLElement} holder
 * @param {Model} model
 * @param {TableContent<Row>} content
 */
export function showTable(holder, model, content) {
  const { columns, rows, choose, isChosen, caption } = content;
  const tab = document.body.dataset.tab ?? '';
  const place = places.get(tab) ?? { count: ROWS_AT_ONCE, top: 0, choice: '' };
  const focusable = () => /** @type {HTMLElement[]} */ ([...holder.querySelectorAll('th button, tbody tr')]);
  const focused = focusable().indexOf(/** @type {HTMLElement} */ (document.activeElement));
  const head = sortRows(model, content);
  const body = element('tbody');
  const more = button('button.more', () => addRows(ROWS_AT_ONCE * 4));

  /** @param {number} count */
  function addRows(count) {
    for (const row of rows.slice(body.children.length, body.children.length + count)) {
      const line = element('tr', ...columns.map(({ cell, style }) => element(`td.${style ?? 'number'}`, cell(row))));
      line.tabIndex = body.children.length ? -1 : 0;
      line.classList.toggle('chosen', !!isChosen?.(row));
      if (choose) line.addEventListener('click', () => choose(row));
      line.addEventListener('contextmenu', (event) => content.menu?.(row, event));
      body.append(line);
    }
    more.textContent = `Show more of ${formatCount(rows.length, 'rows')}`;
    more.hidden = body.children.length === rows.length;
    place.count = Math.max(place.count, body.children.length);
  }

  const chosen = isChosen ? rows.findIndex(isChosen) : -1;
  const choice = `${model.get('function')} ${model.get('task')}`.trim();
  const isNew = chosen >= 0 && choice !== '' && choice !== place.choice;
  addRows(Math.max(place.count, focused + 1, isNew ? chosen + 1 : 0));
  holder.replaceChildren(element(choose ? 'table.choosable' : 'table', ...(caption ? [element('caption.quiet', caption)] : []), head, body), more);
  if (rows.length === 0) holder.append(element('p.nothing', 'Nothing matches.'));
  focusable()[focused]?.focus({ preventScroll: true });
  holder.scrollTop = place.top;
  if (isNew) body.children[chosen].scrollIntoView({ block: 'nearest' });
  places.set(tab, Object.assign(place, { choice, top: holder.scrollTop }));
  holder.onscroll = () => holder.clientHeight && (place.top = holder.scrollTop);
}

/**
 * The arrows move from row to row, and Enter chooses one. False for another key.
 * @param {HTMLElement} holder
 * @param {string} key
 */
export function pressInTable(holder, key) {
  const lines = [...holder.querySelectorAll('tbody tr')].map((line) => /** @type {HTMLElement} */ (line));
  const at = lines.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  if (key === 'Enter' && at >= 0) lines[at].click();
  else if (key === 'ArrowDown') lines[at + 1]?.focus();
  else if (key === 'ArrowUp') lines[at - 1]?.focus();
  else return false;
  return true;
}
