// Opens reports in a browser, and reads them as a user would.
import assert from 'node:assert/strict';
import { pathToFileURL } from 'node:url';
import playwright, { chromium } from 'playwright-core';

export const ROW = 19;

export const launchBrowser = () =>
  chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });

/** Playwright drives a stock Firefox only through WebDriver BiDi. */
export const launchFirefox = () =>
  playwright._bidiFirefox.launch({ executablePath: process.env.FIREFOX ?? '/usr/bin/firefox-esr' });

/** Waits until the page has shown its latest settings. */
export const settled = (page) => page.waitForFunction(() => document.body.ariaBusy === 'false');

/** Runs `check` on a report, which may raise no error and load nothing but itself. */
export async function withReport(page, file, hash, check) {
  const events = [];
  const listeners = Object.entries({
    request: (request) => events.push(request.url()),
    pageerror: (error) => events.push(error.stack),
    console: (message) => message.type() === 'error' && events.push(message.text()),
  });
  for (const [event, listener] of listeners) page.on(event, listener);
  try {
    await page.goto(`${pathToFileURL(file)}#${hash}`);
    await settled(page);
    await check(page);
  } finally {
    for (const [event, listener] of listeners) page.off(event, listener);
    assert.deepEqual(events.filter((event) => event.split('#')[0] !== pathToFileURL(file).href), []);
  }
}

const tip = (page) => page.evaluate(() => [...document.querySelectorAll('#tip:not([hidden]) > *')]
  .map((line) => line.textContent));

/** Points at a row of the flame graph, `percent` of the way across. Gives the tooltip's lines. */
export async function point(page, row, percent) {
  const { x, y, width } = await page.locator('#graph').boundingBox();
  await page.mouse.move(x + width * percent / 100, y + (row + 0.5) * ROW);
  return tip(page);
}

/** The same for the timeline, `down` pixels into a canvas. A negative share is among the titles. */
export async function pointInTime(page, canvas, down, percent) {
  const titles = 190;
  const { x, y, width } = await page.locator(canvas).boundingBox();
  await page.mouse.move(x + titles + (width - titles) * percent / 100, y + down);
  return tip(page);
}

export async function click(page) {
  await page.mouse.down();
  await page.mouse.up();
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export function colourAt(page, row, percent) {
  return page.locator('#graph').evaluate((canvas, [x, y]) =>
    [...canvas.getContext('2d').getImageData(canvas.width * x, y, 1, 1).data],
  [percent / 100, row * ROW + 1]);
}

/** Each element as the texts of its children, with " | " between them. */
export const lines = (page, selector) => page.locator(selector).evaluateAll((all) =>
  all.map((each) => [...each.children].map((part) => part.textContent).filter(Boolean).join(' | ')));
