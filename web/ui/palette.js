// Colours. Java is cool and native code is warm; all are light, for dark text in either theme.
import { MODES } from '../data/profile.js';

/** @import { Label } from '../data/profile.js' */

/** @typedef {{ name: string, hue: number, saturation: number, lightness: number }} Shade */

/** @type {Record<string, Shade>} by a Java frame's mode, or by any other's kind */
export const SHADES = {
  interpreter: { name: 'Interpreted', hue: 224, saturation: 84, lightness: 80 },
  c1: { name: 'C1', hue: 84, saturation: 54, lightness: 70 },
  c2: { name: 'C2', hue: 150, saturation: 50, lightness: 62 },
  inlined: { name: 'Inlined', hue: 184, saturation: 54, lightness: 68 },
  jni: { name: 'Native method', hue: 264, saturation: 72, lightness: 82 },
  java: { name: 'Java', hue: 128, saturation: 34, lightness: 74 },
  stub: { name: 'VM stub', hue: 50, saturation: 86, lightness: 68 },
  jit: { name: 'Other JIT', hue: 200, saturation: 72, lightness: 70 },
  native: { name: 'Native', hue: 30, saturation: 96, lightness: 72 },
  other: { name: 'Of unknown kind', hue: 38, saturation: 80, lightness: 74 },
  kernel: { name: 'Kernel', hue: 2, saturation: 84, lightness: 77 },
  class: { name: 'Class', hue: 292, saturation: 56, lightness: 80 },
  marker: { name: 'Incomplete stack', hue: 20, saturation: 8, lightness: 70 },
  hidden: { name: 'Hidden by a filter', hue: 220, saturation: 24, lightness: 76 },
  unsampled: { name: 'Not sampled', hue: 220, saturation: 4, lightness: 78 },
  group: { name: '', hue: 220, saturation: 18, lightness: 84 },
};

/** @type {Shade[]} in the order of STATES */
export const STATE_SHADES = [
  { name: 'Running', hue: 150, saturation: 52, lightness: 50 },
  { name: 'Runnable', hue: 40, saturation: 94, lightness: 58 },
  { name: 'Sleeping', hue: 220, saturation: 16, lightness: 74 },
  { name: 'Disk', hue: 2, saturation: 76, lightness: 64 },
  { name: 'Stopped', hue: 280, saturation: 50, lightness: 66 },
  { name: 'Unknown', hue: 0, saturation: 0, lightness: 60 },
];

export const MATCH_COLOUR = '#f58ad8';
export const INK_COLOUR = '#14181f';

/**
 * @param {Label} label
 * @param {number} mode
 */
export function shadeOf({ kind, text }, mode) {
  if (kind === 'marker' && text === '[hidden]') return SHADES.hidden;
  return (kind === 'java' && SHADES[MODES[mode]]) || SHADES[kind] || SHADES.other;
}

/**
 * @param {Shade} shade
 * @param {number} [variant] any whole number; sets neighbours of one kind apart
 */
export function colourOf({ hue, saturation, lightness }, variant = 1) {
  const step = (variant * 3) % 7 - 3;
  return `hsl(${hue + step} ${saturation}% ${lightness + step}%)`;
}

/**
 * The same text always has the same colour.
 * @param {string} text
 */
export function colourOfText(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1) >>> 1;
  return `hsl(${(hash >>> 8) % 360} 62% 76%)`;
}

/**
 * A Java method's package, or the file of any other function.
 * @param {Label} label
 */
export function homeOf({ text, kind, module }) {
  if (kind === 'class') return text.split('.').slice(0, -1).join('.');
  return kind === 'java' ? text.split('.').slice(0, -2).join('.') : module || kind;
}

/**
 * Red for more and blue for less.
 * @param {number} strength from -1 to 1
 */
export function colourOfChange(strength) {
  const size = Math.min(Math.abs(strength), 1);
  return size ? `hsl(${strength > 0 ? 4 : 214} 88% ${86 - 20 * size}%)` : 'hsl(220 12% 84%)';
}
