// The flame graph page, in Chromium.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const pinspect = process.env.PINSPECT ?? here('../../build/bin/pinspect');
const ROW = 19;
let browser;
let folder;

before(async () => {
  folder = mkdtempSync(join(tmpdir(), 'pinspect-'));
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

/** Runs `check` on a fixture's page, which may raise no error and load nothing but itself. */
async function withPage(fixture, options, check) {
  const file = join(folder, 'page.html');
  execFileSync(pinspect, ['export', '-f', 'html', '-o', file, ...options,
    here(`../fixtures/${fixture}.data`)], { stdio: 'pipe' });

  const page = await browser.newPage({ viewport: { width: 1200, height: 700 }, offline: true });
  const events = [];
  page.on('request', (request) => events.push(request.url()));
  page.on('pageerror', (error) => events.push(error.message));
  page.on('console', (message) => message.type() === 'error' && events.push(message.text()));
  await page.goto(pathToFileURL(file).href);
  await check(page);
  await page.close();
  assert.deepEqual(events, [pathToFileURL(file).href]);
}

/** Points at a row, `percent` of the way across, and gives the lines of the tooltip. */
async function point(page, row, percent) {
  const { x, y, width } = await page.locator('#graph').boundingBox();
  await page.mouse.move(x + width * percent / 100, y + (row + 0.5) * ROW);
  return await page.isVisible('#tip') ? page.locator('#tip > *').allTextContents() : [];
}

function colourAt(page, row, percent) {
  return page.locator('#graph').evaluate((canvas, [x, y]) =>
    canvas.getContext('2d').getImageData(canvas.width * x, y, 1, 1).data.join(),
  [percent / 100, row * ROW + 1]);
}

// Across the first row: [broken] to 2 %, [truncated] to 5, main to 30, shop.Main.main to 90.
test('the page shows how far to trust it, and what is under the pointer', () =>
  withPage('version1', [], async (page) => {
    assert.match(await page.textContent('#facts'), /cpu, every 1 ms, perf engine/);
    assert.match(await page.locator('.worrying').first().textContent(), /100; 4 lost/);
    assert.deepEqual(await point(page, 2, 50), ['shop.Cart.total', 'Java · mostly: C2',
      'Total: 45 samples, 45.00%', 'Self: 10 samples, 10.00%']);
    assert.deepEqual((await point(page, 2, 95)).slice(0, 2),
      ['G1Worker::work', 'Native · libjvm.so']);
    assert.deepEqual(await point(page, 3, 95), []);
  }));

test('kinds and tiers have colours of their own', () =>
  withPage('version1', [], async (page) => {
    assert.deepEqual(await page.locator('#legend li').allTextContents(), ['Interpreted', 'C2',
      'Inlined', 'Native method', 'VM stub', 'Other JIT', 'Native', 'Kernel', 'Incomplete stack']);
    // One method, inlined in one caller and not in the other.
    assert.notEqual(await colourAt(page, 3, 50), await colourAt(page, 4, 85));
  }));

test('a click or an arrow key zooms', () =>
  withPage('version1', ['--metric', 'ns'], async (page) => {
    await point(page, 2, 50);
    await page.mouse.down();
    await page.mouse.up();
    assert.equal(await page.textContent('#status'), 'shop.Cart.total: 45 ms, 45.00%');
    assert.equal((await point(page, 3, 5))[0], 'itable stub');

    for (const [key, name] of [['ArrowDown', 'shop.Item.price'], ['ArrowUp', 'shop.Cart.total'],
      ['ArrowRight', 'shop.Disk.write'], ['Escape', 'all'], ['ArrowDown', 'shop.Main.main']]) {
      await page.keyboard.press(key);
      assert.equal((await page.textContent('#status')).split(':')[0], name);
    }
    await page.click('#reset');
    assert.equal(await page.textContent('#status'), 'all: 100 ms, 100.00%');
  }));

test('a search marks its matches, and counts a sample once', () =>
  withPage('version1', [], async (page) => {
    const unmarked = await colourAt(page, 2, 85);
    for (const [query, expected] of [
      ['/^shop\\.(Cart|Item)/', 'Matches 55 samples, 55.00%'],
      ['/(/', 'No match'],
      ['', ''],
      ['WALK', 'Matches 13 samples, 13.00%'],
    ]) {
      await page.fill('#search', query);
      assert.equal(await page.textContent('#matches'), expected);
    }
    assert.notEqual(await colourAt(page, 2, 85), unmarked);
  }));

test('names stay text', () =>
  withPage('version1', [], async (page) => {
    assert.equal((await point(page, 2, 10))[0],
      '</script><img src=x onerror=alert(1)>"a;b\\x0a\\x1b[2J😀\\xff<!--');
    assert.equal(await page.title(), "java -jar shop.jar '</title><b>' · pinspect");
    assert.equal(await page.locator('img, b').count(), 0);
  }));

test('the end of a stack of 100,000 frames can be reached', () =>
  withPage('deep', [], async (page) => {
    await page.locator('#scroller').evaluate((scroller) => scroller.scrollTo(0, 1e9));
    const { height } = await page.locator('#graph').boundingBox();
    assert.equal((await point(page, height / ROW - 2, 50))[0], 'leaf');
  }));

test('an empty page says why', () =>
  withPage('version1', ['--thread', 'nobody'], async (page) => {
    assert.match(await page.innerText('main'), /No samples: the filters match none/);
    assert.equal(await page.isVisible('#search'), false);
  }));
