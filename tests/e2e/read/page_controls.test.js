// The page's menus, keys, links and history, on fixtures that html.test.js describes.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileWith, newFolder } from '../support/harness.js';
import { lines, point, press, settled } from '../support/page.js';
import { go } from '../support/same_figures.js';
import { fixture, page, withOutput } from '../support/shared_page.js';

const text = async (selector) => await settled(page) && page.textContent(selector);
const rows = async () => await settled(page) && lines(page, 'tbody tr');
const setting = async (name) => new URLSearchParams(await page.evaluate(() => location.hash.slice(1))).get(name);
const wide = fileWith(Array.from({ length: 3000 }, (_, i) => `main;caller${i};leaf${i % 2 ? i : ''} ${i < 300 ? 3 : 1}`).join('\n'));

test('a box\'s menu adds a step, and its chip removes it', () =>
  withOutput(['export', fixture('version1')], 'tab=flame', async () => {
    await point(page, 2, 60);
    await page.mouse.down({ button: 'right' });
    await page.getByRole('menuitem', { name: 'Focus on' }).click();
    assert.equal(await text('#status'), 'all: 45 samples, 100.00%');
    assert.equal((await point(page, 1, 50))[0], 'shop.Cart.total');
    await page.getByRole('button', { name: 'Focus on shop.Cart.total' }).click();
    assert.equal(await text('#status'), 'all: 100 samples, 100.00%');
  }));

test('what "my code only" hides is no finding and no broken stack', () =>
  withOutput(['export', fileWith('java.util.Map.get 8\nshop.Cart.add 2')], '', async () => {
    await press(page, 'o');
    assert.match(await text('#findings'), /^Cart.add has 20%|^shop.Cart.add has 20%/);
    await press(page, '2');
    assert.equal(await text('#legend'), 'Of unknown kindHidden by a filter');
  }));

test('Tasks and Summary tell of the selection', () =>
  withOutput(['export', fixture('timeline')], 'tab=tasks&range=200000000-210000000', async () => {
    assert.match((await rows())[0], /^10 ms \| 1 \| 300 ms \| 300 ms \| checkout/);
    await go(page, { range: '600000000-700000000' });
    assert.match(await text('#findings'), /checkout, took 100 ms/);
    assert.doesNotMatch(await text('#findings'), /contended|Garbage/);
    await go(page, {});
    await page.selectOption('#threads', { label: 'stockist' });
    assert.doesNotMatch(await text('#findings'), /checkout/);
  }));

test('a long list of callers opens, and a table keeps its sort and its place', () =>
  withOutput(['export', wide], 'tab=functions&function=1.5', async () => {
    assert.equal(await page.locator('aside .callers li').count(), 12);
    await page.getByRole('button', { name: 'and 1,488 more' }).click();
    assert.equal(await page.locator('aside .callers li').count(), 212);
    await page.getByRole('button', { name: 'Total' }).click();
    await page.locator('#rows').evaluate((holder) => new Promise((resolve) => {
      holder.addEventListener('scroll', () => setTimeout(resolve));
      holder.scrollTop = 500;
    }));
    await press(page, '2', '3');
    assert.match((await rows())[0], /100.00% .* main/);
    assert.equal(await page.locator('#rows').evaluate((holder) => holder.scrollTop), 500);
  }));

test('the inverted graph has no blank where boxes are too narrow', () =>
  withOutput(['export', wide], 'tab=flame&inverted=1', async () => {
    const painted = await page.locator('#graph').evaluate((canvas) => canvas.getContext('2d').getImageData(0, 28, canvas.width, 1).data
      .filter((alpha, i) => i % 4 === 3 && alpha > 0).length / canvas.width);
    assert.ok(painted > 0.9, `${painted}`);
  }));

test('a search leads from match to match, tells its share of the zoom, and Back undoes it', () =>
  withOutput(['export', fixture('version1')], 'tab=flame', async () => {
    await page.locator('#search').pressSequentially('price');
    await page.goBack();
    assert.equal(await text('#matches'), '');
    await page.fill('#search', 'price');
    await press(page, 'Enter', 'n');
    assert.equal(await text('#status'), 'shop.Item.price: 30 samples, 30.00%');
    await press(page, 'n');
    assert.equal(await text('#status'), 'shop.Item.price: 10 samples, 10.00%');
    await press(page, 'N', 'ArrowUp');
    assert.equal(await text('#matches'), 'Matches 40 samples, 40.00%; 66.67% of the zoom');
  }));

test('a link of the summary drops the old zoom', () =>
  withOutput(['export', fixture('timeline')], 'tab=flame', async () => {
    await press(page, 'ArrowDown', 'ArrowDown', '1');
    await page.locator('.finding', { hasText: 'slowest' }).locator('button').first().click();
    assert.equal(await text('#status'), 'all: 30 samples, 100.00%');
  }));

test('keys are the page\'s after a menu or a button was used, and zoom goes to the range', () =>
  withOutput(['export', fixture('timeline')], 'tab=flame&range=800000000-900000000', async () => {
    await page.locator('#metric').dispatchEvent('pointerdown');
    await page.focus('#metric');
    await press(page, 'ArrowDown');
    assert.equal(await page.inputValue('#metric'), 'samples');
    assert.notEqual(await setting('zoom'), null);
    await page.click('#invert');
    await press(page, 'w', 'w', 'Enter');
    assert.equal(await setting('inverted'), '1');
    const [from, to] = (await setting('window')).split('-').map(Number);
    assert.ok(from <= 8e8 && to >= 9e8 && to - from < 3e8);
    assert.match(await text('#timeline-legend'), /Interpreted/);
  }));

test('a line has an offset only if one is known, and its source where that is found', () => {
  const sources = newFolder();
  mkdirSync(join(sources, 'shop'));
  fileWith(Array.from({ length: 40 }, (_, i) => `    step(${i + 1}); // <b>`).join('\r\n'), join(sources, 'shop/Cart.java'));
  return withOutput(['export', '--source', sources, fixture('version1')], 'tab=lines', async () => {
    assert.doesNotMatch((await rows()).find((row) => row.includes('vfs_write')), /\+0x0/);
    assert.match((await rows()).find((row) => row.includes('Cart.total')), /line (\d+) .* step\(\1\); \/\/ <b>/);
  });
});

test('a diff says what it measures, and links a function that is gone by its whole name', () =>
  withOutput(['diff', fileWith('main;get 3000\nmain;getAll 7000'), fileWith('main;getAll 10000')], 'tab=changes', async () => {
    assert.match(await text('#rows'), /own share.*A box of the flame graph counts the callees too/);
    await page.locator('tbody tr', { hasText: 'shrank' }).click();
    assert.equal(await text('#matches'), 'Matches 3,000 samples, 30.00%');
  }));
