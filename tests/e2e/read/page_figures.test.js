// The page's figures under filters, against the command's and against what the program did.
import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { fileWith, needsPerf, newFolder, pinspect, succeed } from '../support/harness.js';
import { recordRequests, repeatRecording } from '../support/made_recording.js';
import { launchBrowser, launchFirefox, lines, settled, withReport } from '../support/page.js';
import { assertNear, sum } from '../support/profile.js';
import { assertSameFigures, go, reportOf, shownTotal } from '../support/same_figures.js';

const MS = 1e6;
let profile;
let html;

function pageOf(...args) {
  const file = join(newFolder(), 'page.html');
  succeed([pinspect, 'export', '-o', file, ...args]);
  return file;
}

before(() => {
  profile = recordRequests();
  html = pageOf(profile.file);
});

const between = (from, to) => ({ settings: { range: `${from * MS}-${to * MS}` }, options: ['--from', `${from}ms`, '--to', `${to}ms`] });
const totalOf = (event, ...options) => reportOf(profile.file, '-e', event, '--metric', 'samples', ...options).total;
/** Enough for ten minutes, and for twice the samples that a page keeps of one of its six events. */
const repeats = () => Math.max(300, Math.ceil(450_000 / totalOf('cpu')));
const workers = () => [...new Set(profile.records('thread').filter(({ name }) => /^worker/.test(name)).map(({ tid }) => tid))];

/** Chooses the task from its table, and gives the page's name for it. */
async function taskId(page) {
  await go(page, { tab: 'tasks' });
  await page.locator('tbody tr', { hasText: 'request' }).click();
  return new URLSearchParams(await page.evaluate(() => location.hash.slice(1))).get('task');
}

/** Playwright's own code needs eval(), and Firefox 140 holds it to the page's policy too. */
const allowingEval = (file) =>
  fileWith(readFileSync(file, 'utf8').replace('script-src', '$& \'unsafe-eval\''), join(newFolder(), 'page.html'));

for (const [name, launch] of Object.entries({ Chromium: launchBrowser, Firefox: launchFirefox })) {
  describe(name, () => {
    let browser;
    before(async () => (browser = await launch()));
    after(() => browser?.close());
    const testPage = (title, check, { options = {}, file = () => html } = {}) => test(title, options, async () => {
      const page = await browser.newPage({ viewport: { width: 960, height: 800 } });
      await withReport(page, name === 'Firefox' ? allowingEval(file()) : file(), '', check).finally(() => page.close());
    });

    testPage('random filters give the command\'s figures', async (page) => {
      const [task, tids] = [await taskId(page), workers()];
      await assertSameFigures(page, [profile.file], name === 'Firefox' ? 15 : 60, ({ below, pick }) => {
        const [event, from, state] = [pick(['cpu', 'wall', 'wall', 'alloc', 'lock']), below(2500), pick(['running', 'sleeping', 'waiting'])];
        const some = tids.slice(below(tids.length));
        const filters = [between(from, from + 1 + below(1500)),
          { settings: { thread: some.join() }, options: some.flatMap((tid) => ['--thread', `${tid}`]) },
          { settings: { task }, options: ['--task', 'request'] },
          ...(event === 'wall' ? [{ settings: { state }, options: ['--state', state] }] : [])].filter(() => below(5) < 2);
        return { event, settings: Object.assign({}, ...filters.map(({ settings }) => settings)), options: filters.flatMap(({ options }) => options) };
      });
    });

    testPage('adjoining ranges add up to the whole', async (page) => {
      for (const event of ['wall', 'lock']) {
        const parts = [];
        for (let from = 0; from * MS < profile.info().duration_ns + 300 * MS; from += 300) {
          await go(page, { tab: 'flame', event, metric: 'samples', ...between(from, from + 300).settings });
          parts.push(await shownTotal(page));
          assert.equal(parts.at(-1), totalOf(event, ...between(from, from + 300).options));
        }
        assert.equal(sum(parts), totalOf(event));
      }
    });

    testPage('a request that waited for the lock has its samples, and a range inside the wait has that time', async (page) => {
      await go(page, { tab: 'tasks' });
      const runs = (await lines(page, 'aside li')).slice(0, 8);
      let waited = 0;
      for (const [i, text] of runs.entries()) {
        await go(page, { tab: 'tasks', event: 'wall' });
        await page.locator('aside li button').nth(i).click();
        await settled(page);
        assertNear(await shownTotal(page), parseFloat(text) / 10, 3 + parseFloat(text) / 100, `samples of ${text}`);

        const settings = new URLSearchParams(await page.evaluate(() => location.hash.slice(1)));
        const middle = Math.round(sum(settings.get('range').split('-').map(Number)) / 2 / MS);
        await go(page, { tab: 'flame', event: 'lock', metric: 'samples', thread: settings.get('thread'), ...between(middle, middle + 10).settings });
        waited += Math.abs(await shownTotal(page) - 100) <= 1;
      }
      // The first requests are slow for another reason: they load classes.
      assert.ok(waited >= 4, `${waited} ranges had 10 ms of waiting`);
    }, { options: needsPerf });

    testPage('a task leaves out the waits between its runs', async (page) => {
      await go(page, { tab: 'functions', event: 'wall', search: 'getTask' });
      assert.equal(await page.locator('tbody tr').count(), 1);
      await go(page, { tab: 'functions', event: 'wall', search: 'getTask', task: await taskId(page) });
      const shares = (await lines(page, 'tbody tr')).map((row) => parseFloat(row.split('|').findLast((cell) => cell.includes('%'))));
      assert.ok(sum(shares) < 2, `${shares}`);
    }, { options: needsPerf });

    testPage('a narrow window has the names, and the callers of a recursion add up to its total', async (page) => {
      await go(page, { tab: 'functions', search: '"Requests.descend"' });
      assert.ok((await page.locator('tbody .name').boundingBox()).width > 100);
      const [, total] = /Total: .*, ([\d.]+)%/.exec(await page.textContent('aside p'));
      assert.deepEqual(await lines(page, 'aside .callers li'), [`${total}% | Requests.serve`]);
    });

    if (name === 'Firefox') return;

    testPage('a thinned page keeps the totals of threads, and opens a long time as a heat map', async (page) => {
      assert.equal(await page.textContent('#tabs [aria-selected=true]'), 'Heat map');
      for (const thread of workers()) {
        await go(page, { tab: 'flame', event: 'cpu', thread });
        assert.equal(await shownTotal(page), repeats() * totalOf('cpu', '--thread', `${thread}`));
      }
      await go(page, { tab: 'heat' });
      const { x, y } = await page.locator('#heat-map').boundingBox();
      await page.mouse.click(x + 20, y + 50);
      await page.keyboard.down('Shift');
      await page.mouse.click(x + 120, y + 50);
      await settled(page);
      assert.match(await page.textContent('#filters'), /compared with/);
      assert.match(await page.textContent('#legend'), /Grew.*Shrank/);
      await go(page, { tab: 'summary' });
      assert.match(await page.textContent('#facts'), /neighbouring samples of a thread are merged/);
    }, {
      file() {
        const file = pageOf(repeatRecording(profile.file, [repeats()]));
        assert.ok(statSync(file).size < 15e6);
        return file;
      },
    });
  });
}
