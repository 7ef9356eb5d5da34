// Colours by kind and tier. Java is cool, native code is warm; all are light, for dark text.

/** @import { Profile } from './profile.js' */

/** @typedef {{ name: string, hue: number, saturation: number, lightness: number }} Shade */

/** @type {Record<string, Shade>} by a Java frame's mode, or by any other's kind */
const SHADES = {
  interpreter: { name: 'Interpreted', hue: 218, saturation: 80, lightness: 80 },
  c1: { name: 'C1', hue: 82, saturation: 56, lightness: 70 },
  c2: { name: 'C2', hue: 140, saturation: 48, lightness: 64 },
  inlined: { name: 'Inlined', hue: 178, saturation: 52, lightness: 68 },
  jni: { name: 'Native method', hue: 262, saturation: 70, lightness: 83 },
  java: { name: 'Java', hue: 120, saturation: 32, lightness: 76 },
  stub: { name: 'VM stub', hue: 50, saturation: 84, lightness: 70 },
  jit: { name: 'Other JIT', hue: 198, saturation: 70, lightness: 70 },
  native: { name: 'Native', hue: 30, saturation: 94, lightness: 72 },
  kernel: { name: 'Kernel', hue: 4, saturation: 82, lightness: 76 },
  marker: { name: 'Incomplete stack', hue: 20, saturation: 10, lightness: 68 },
  group: { name: '', hue: 216, saturation: 16, lightness: 84 },
};

export const MATCH_COLOUR = '#f472d0';
export const INK_COLOUR = '#14181f';

/**
 * @param {Profile} profile
 * @param {number} box
 */
export function shadeOf(profile, box) {
  const { kind } = profile.labelOf(box);
  return (kind === 'java' && SHADES[profile.modes[profile.mode[box]]]) || SHADES[kind];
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
 * The named shades that occur, in the palette's order.
 * @param {Profile} profile
 */
export function shadesIn(profile) {
  const used = new Set();
  for (let box = 0; box < profile.count; box++) used.add(shadeOf(profile, box));
  return Object.values(SHADES).filter((shade) => shade.name && used.has(shade));
}
