// One page of a browser for all tests of the file that imports this.
import { join } from 'node:path';
import { after, before } from 'node:test';
import { inProject, newFolder, pinspect, succeed } from './harness.js';
import { launchBrowser, withReport } from './page.js';

export const fixture = (name) => inProject(`tests/fixtures/${name}.data`);
export let page;
let browser;

before(async () => {
  browser = await launchBrowser();
  page = await browser.newPage({ viewport: { width: 1200, height: 800 }, offline: true });
});
after(() => browser?.close());

/** Runs `check` on the report that pinspect writes with these arguments. */
export function withOutput(args, hash, check, options) {
  const file = join(newFolder(), 'page.html');
  succeed([pinspect, ...args, '-o', file], options);
  return withReport(page, file, hash, check);
}
