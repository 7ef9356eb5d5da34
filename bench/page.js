// The HTML report of a million samples: how fast it is written, opened and zoomed, and its size.
import { existsSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { pinspect } from '../tests/e2e/support/harness.js';
import { repeatRecording } from '../tests/e2e/support/made_recording.js';
import { launchBrowser, settled } from '../tests/e2e/support/page.js';
import { inFolder, interleave, median, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncLibrary, asyncProfiler, ours } from './profilers.js';
import { recordCompiling } from './report.js';

/** The milliseconds from a key until the page has drawn its effect. */
const timeKeys = (tab, keys) => tab.evaluate(async (all) => {
  const times = [];
  for (const key of all) {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const start = performance.now();
    document.dispatchEvent(new KeyboardEvent('keydown', { key }));
    while (document.body.ariaBusy !== 'false') await Promise.resolve();
    // Reading a pixel makes the canvas carry out what was asked of it.
    document.getElementById('graph').getContext('2d').getImageData(0, 0, 1, 1);
    times.push(performance.now() - start);
  }
  return times;
}, keys);

async function measureInBrowser(file) {
  const browser = await launchBrowser();
  const results = await interleave([{ name: 'Chromium' }], async () => {
    const tab = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await tab.goto(pathToFileURL(file).href);
    await settled(tab);
    const open = await tab.evaluate(() => performance.now());
    await timeKeys(tab, ['2']);
    const zooms = await timeKeys(tab, [...Array(30).fill('ArrowDown'), ...Array(10).fill('ArrowUp'), 'Escape']);
    const filter = median(await timeKeys(tab, [']', ']', ']', '}', 'Escape']));
    const [invert] = await timeKeys(tab, ['i']);
    await tab.close();
    return { open, zoom: median(zooms), slowestZoom: Math.max(...zooms), filter, invert };
  }).finally(() => browser.close());
  printTable('milliseconds', results, {
    'open': (r) => r.open,
    'zoom': (r) => r.zoom,
    'slowest zoom': (r) => r.slowestZoom,
    'filter': (r) => r.filter,
    'invert': (r) => r.invert,
  });
  return results.Chromium;
}

/** A file for each hour, each with all samples of the recording. */
function measureDay(recording, folder) {
  const [day, file] = [join(folder, 'day'), join(folder, 'day.html')];
  const { duration_ns: ns, samples } = JSON.parse(timed([pinspect, 'info', '--json', recording]).stdout);
  mkdirSync(day);
  for (let hour = 0; hour < 24; hour++) repeatRecording(recording, [1, Math.floor(3600e9 / ns), hour * 3600], join(day, `${hour}.data`));
  printTable('a day', { 'pinspect export': timed([pinspect, 'export', '-o', file, day]) },
    { 'samples': () => 24 * samples, 'seconds': (r) => r.wall, 'peak MB': (r) => r.megabytes });
  printTarget('MB of the page of a day', statSync(file).size / 1e6, 15);
}

export const page = () => inFolder(async (folder) => {
  const seconds = 110 * scale;
  const file = join(folder, 'ours.html');
  const jfrconv = join(asyncLibrary, '../../bin/jfrconv');
  const writers = [{ name: 'pinspect export', profiler: ours, command: [pinspect, 'export', '-o', file], out: [] }];
  if (!asyncProfiler.absent && existsSync(jfrconv)) {
    writers.push({ name: 'jfrconv', profiler: asyncProfiler, command: [jfrconv, '-o', 'html'], out: [join(folder, 'peer.html')] });
  }
  const recorded = writers.map((writer) => ({ ...writer, ...recordCompiling(writer.profiler, seconds, folder) }));
  const results = await interleave(recorded, ({ command, file: recording, out, samples }, cwd) => {
    const { wall, cpu, megabytes } = timed([...command, recording, ...out], cwd);
    return { samples, wall, cpu, megabytes, size: statSync(out[0] ?? file).size / 1e6 };
  });
  printTable('writing', results, {
    'samples': (r) => r.samples,
    'seconds': (r) => r.wall,
    'CPU seconds': (r) => r.cpu,
    'peak MB': (r) => r.megabytes,
    'page MB': (r) => r.size,
  });
  const [own, peer] = writers.map(({ name }) => results[name].wall / results[name].samples);
  const { open, slowestZoom } = await measureInBrowser(file);
  printTarget('time a sample ÷ jfrconv\'s', own / peer, 0.1);
  printTarget('MB of the page', results[writers[0].name].size, 10);
  printTarget('ms until it is usable', open, 1000);
  printTarget('ms of the slowest zoom', slowestZoom, 50);
  measureDay(recorded[0].file, folder);
});
