// Making elements. Names come from the profiled program, so they only ever become text nodes.
import { colourOf, shadeOf } from './palette.js';
import { splitName, visible } from './wording.js';

/** @import { Label } from '../data/profile.js' */
/** @import { Shade } from './palette.js' */

const TIP_DISTANCE = 14;

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} description a tag, then any classes after dots
 * @param {...(string | Node)} children
 */
export function element(description, ...children) {
  const [tag, ...classes] = description.split('.');
  const made = document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  made.append(...children);
  return made;
}

/**
 * @param {string} description
 * @param {() => void} action
 * @param {...(string | Node)} children
 */
export function button(description, action, ...children) {
  const made = element(description, ...children);
  made.addEventListener('click', action);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element('i.swatch');
  made.style.background = colour;
  return made;
}

/** @param {[colour: string, name: string][]} entries */
export function legendItems(entries) {
  return entries.map(([colour, name]) => element('li', swatch(colour), name));
}

/**
 * @param {Shade} shade
 * @returns {[string, string]}
 */
export function legendEntry(shade) {
  return [colourOf(shade), shade.name];
}

/**
 * A function's name, whose start gives way first where there is too little room.
 * @param {Label} label
 * @param {number} [mode]
 */
export function nameElement(label, mode = 0) {
  const [scope, own] = splitName(label);
  const made = element('span.name', swatch(colourOf(shadeOf(label, mode))),
    element('span.scope', scope), element('span.own', own));
  made.title = visible(label.text);
  return made;
}

/**
 * @param {number} fraction
 * @param {...(string | Node)} children
 */
export function meter(fraction, ...children) {
  const made = element('span.meter', ...children);
  made.style.setProperty('--fraction', `${100 * Math.min(fraction || 0, 1)}%`);
  return made;
}

/** @param {string} name of a property in page.css */
export function themeColour(name) {
  return getComputedStyle(byId('probe').querySelector(`.${name}`) ?? document.body).color;
}

/**
 * Sizes and clears a canvas, whose unit is then a CSS pixel.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  canvas.style.height = `${height}px`;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  // Also keeps ligatures from respelling 0x1 and ->.
  context.textRendering = 'optimizeSpeed';
  context.textBaseline = 'middle';
  return context;
}

/**
 * As much of a text as fits.
 * @param {string} text
 * @param {number} width of all of it
 * @param {number} room
 */
export function shortened(text, width, room) {
  if (width <= room) return text;
  const characters = [...text];
  return `${characters.slice(0, Math.max(characters.length * room / width - 2, 1)).join('')}…`;
}

export function hideTip() {
  byId('tip').hidden = true;
}

/**
 * @param {MouseEvent} event
 * @param {string[]} lines a title, a remark, and any figures
 */
export function showTip({ clientX, clientY }, [title, remark, ...figures]) {
  const tip = byId('tip');
  tip.replaceChildren(element('strong', visible(title)), element('span.quiet', visible(remark)),
    ...figures.map((figure) => element('span', figure)));
  tip.hidden = false;
  const x = Math.min(clientX + TIP_DISTANCE, innerWidth - tip.offsetWidth - TIP_DISTANCE);
  const fitsBelow = clientY + TIP_DISTANCE + tip.offsetHeight < innerHeight;
  const y = fitsBelow ? clientY + TIP_DISTANCE : clientY - TIP_DISTANCE - tip.offsetHeight;
  tip.style.translate = `${Math.max(x, 0)}px ${Math.max(y, 0)}px`;
}
