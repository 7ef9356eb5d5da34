// Draws filters at random, and compares the figures of a page with those of `report`.
import assert from 'node:assert/strict';
import { pinspect, run } from './harness.js';
import { settled } from './page.js';

/** What `report --json` prints, or nothing for an empty selection. */
export function reportOf(...args) {
  const { status, stdout, stderr } = run([pinspect, 'report', '--json', ...args]);
  if (status !== 0) assert.match(stderr, /no (sample|function|thread|task)/i);
  return status === 0 ? JSON.parse(stdout) : { total: 0, rows: [] };
}

export async function go(page, settings) {
  await page.evaluate((hash) => new Promise((resolve) => {
    addEventListener('hashchange', () => resolve(), { once: true });
    location.hash = `${hash}&at=${performance.now()}`;
  }), `${new URLSearchParams(settings)}`);
  await settled(page);
}

/** The samples in the flame graph. */
export const shownTotal = (page) => page.evaluate(() => (document.getElementById('empty').hidden
  ? Number(/: ([\d,]+) sample/.exec(document.getElementById('status').textContent)[1].replaceAll(',', '')) : 0));

/** The first rows of Functions, as [name, self, total]. */
const shownRows = (page) => page.evaluate(() => [...document.querySelectorAll('#table:not([hidden]) tbody tr')].slice(0, 10)
  .map(({ cells }) => [cells[4].textContent, ...[1, 3].map((i) => Number(cells[i].textContent.replace(/\D/g, '')))]));

export function seeded(seed) {
  const below = (count) => (seed = seed * 48271 % 2147483647) % count;
  return { below, pick: (list) => list[below(list.length)] };
}

/** Filters of frames, as the page's steps. */
function drawSteps({ below, pick }, rows) {
  const names = rows.filter(({ name, kind }) => /^[\w.$:]+$/.test(name) && kind !== 'class').slice(0, 40).map(({ name }) => name);
  return Array.from({ length: names.length ? below(4) : 0 }, () => pick([['focus', pick(names)], ['exclude', pick(names)], ['hide', pick(names)],
    ['fold', pick(['java.util', 'libjvm.so', 'java'])], ['fold-recursion', ''], ['my-code', '']]));
}

/** `draw` gives an event and filters of samples, as settings of the page and as options. */
export async function assertSameFigures(page, input, rounds, draw) {
  const random = seeded(1);
  for (let round = 0; round < rounds; round++) {
    const { event, settings = {}, options = [] } = draw(random);
    const plain = [...input, '-e', event, '--metric', 'samples', '--sort', 'total'];
    const steps = [...new Map(drawSteps(random, reportOf(...plain).rows).map((step) => [step.join(), step])).values()];
    const args = [...plain, ...options, ...steps.flatMap(([kind, name]) => [`--${kind}`, name || []].flat())];
    const { total, rows } = reportOf(...args);
    const view = { event, metric: 'samples', steps: `${new URLSearchParams(steps)}`, ...settings };
    await go(page, { ...view, tab: 'flame' });
    assert.equal(await shownTotal(page), total, args.join(' '));
    await go(page, { ...view, tab: 'functions' });
    for (const row of await shownRows(page)) {
      assert.ok(rows.some(({ name, self, total: all }) => `${[name, self, all]}` === `${row}`), `${row} is not in report ${args.join(' ')}`);
    }
  }
}
