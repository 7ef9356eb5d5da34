// The HTML report, in Chromium.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { java, jdks, newFolder, pinspect, program, succeed } from '../support/harness.js';
import { makeRecording } from '../support/made_recording.js';
import {
  click, colourAt, lines, point, pointInTime, press, ROW, settled,
} from '../support/page.js';
import { record } from '../support/profile.js';
import { fixture, page, withOutput } from '../support/shared_page.js';

const HOSTILE = '</script><img src=x onerror=alert(1)>"a;b\\x0a\\x1b[2J😀\\xff<!--';

const withPage = (name, options, hash, check) => withOutput(['export', ...options, fixture(name)], hash, check);
const collapsedTotal = (...args) => succeed([pinspect, 'export', '-f', 'collapsed', ...args]).stdout
  .match(/\d+$/gm).reduce((sum, value) => sum + Number(value), 0);
const text = (selector) => page.textContent(selector);
const rows = () => lines(page, 'tbody tr');

async function finding(title) {
  const card = page.locator('.finding', { hasText: title });
  return [await card.locator('h3').textContent(), ...await lines(card, 'li')];
}

test('the summary says what was recorded, and how far to trust it', () =>
  withPage('version1', [], '', async () => {
    assert.equal(await text('#lead h2'), 'The program used 100 ms of CPU time in 3 threads, over 110 ms.');
    assert.match(await text('.verdict.doubtful'), /see “Samples” and “CPU time”.*only 100 samples/);
    assert.match(await text('#facts'), /cpu, every 1 ms, perf engine/);
    assert.match(await text('#facts .worrying'), /100; 4 lost/);
    assert.deepEqual((await finding('by itself')).slice(0, 2), ['Item.price has 40% by itself', '40.00% | shop.Item.price']);
    assert.deepEqual(await finding('One path'), ['One path, down to Item.price, has 30%',
      '60.00% | shop.Main.main', '45.00% | shop.Cart.total', '30.00% | shop.Item.price']);
    assert.deepEqual(await finding('Garbage'), ['Garbage collection takes 12%', '12.00% | GC Thread#0']);
  }));

test('time that was not sampled is explained, and no finding takes it for a function', () => {
  const { file } = record({ engine: 'timer' }, ['sh', '-c', '"$0" 100; "$1" 300', program('spin'), program('spin_static')]);
  return withOutput(['export', file], '', async () => {
    assert.match(await text('#facts'), /gap .*cannot enter static or Go programs/);
    assert.match(await text('#lead'), /Not sampled/);
    assert.match((await finding('by itself'))[0], /^spin has /);
    assert.match((await finding('One path'))[0], /down to spin,/);
  });
});

// In timeline.data a sample is 10 ms. Thread till runs the task checkout from 100 to 400 ms, with
// price in its first 100 ms, and from 600 to 700. It waits from 450 to 550 for the lock stock, which
// thread stockist holds; that one is sampled from 300 to 550. A GC pause lasts from 800 to 900.
test('findings name tasks, locks with their holders, pauses and interpreted code', () =>
  withPage('timeline', [], '', async () => {
    assert.deepEqual((await finding('slowest')).slice(0, 2),
      ['The slowest task, checkout, took 300 ms', '300 ms | checkout\u00a0at 100 ms in till']);
    assert.deepEqual(await finding('most contended'), ['The most contended lock is stock', '100 ms | stockist']);
    assert.equal((await finding('Garbage'))[0], 'Garbage collection stops the program for 10% of the time');
    assert.deepEqual(await finding('interpreter'), ['40% is still in the interpreter', '40.00% | shop.Till.idle']);
    await page.locator('.finding', { hasText: 'slowest' }).locator('button').first().click();
    assert.equal(await text('#status'), 'all: 30 samples, 100.00%');
  }));

// Across the first row: G1Worker::work to 10 %, [broken] to 12, [truncated] to 15, main to 40, shop.Main.main.
test('the flame graph tells what is under the pointer, in the colours of kinds and tiers', () =>
  withPage('version1', [], 'tab=flame', async () => {
    assert.deepEqual(await point(page, 2, 50), ['shop.Cart.total', 'Java · mostly: C2',
      'Total: 45 samples, 45.00%', 'Self: 10 samples, 10.00%']);
    assert.deepEqual((await point(page, 1, 5)).slice(0, 2), ['G1Worker::work', 'Native · libjvm.so']);
    assert.deepEqual(await point(page, 2, 5), []);
    assert.deepEqual(await page.locator('#legend li').allTextContents(), ['Interpreted', 'C2',
      'Inlined', 'Native method', 'VM stub', 'Other JIT', 'Native', 'Kernel', 'Incomplete stack']);
    // One method, inlined in one caller and not in the other.
    assert.notDeepEqual(await colourAt(page, 3, 60), await colourAt(page, 4, 95));
    await press(page, 'c');
    assert.deepEqual(await colourAt(page, 3, 60), await colourAt(page, 1, 60));
  }));

test('a click or an arrow key zooms, and the URL keeps the view', () =>
  withPage('version1', ['--metric', 'ns'], 'tab=flame', async () => {
    await point(page, 2, 50);
    await click(page);
    assert.equal(await text('#status'), 'shop.Cart.total: 45 ms, 45.00%');
    assert.equal((await point(page, 3, 5))[0], 'itable stub');
    for (const [key, name] of [['ArrowDown', 'shop.Item.price'], ['ArrowUp', 'shop.Cart.total'],
      ['ArrowRight', 'shop.Disk.write'], ['Escape', 'all'], ['ArrowDown', 'shop.Main.main']]) {
      await press(page, key);
      assert.equal((await text('#status')).split(':')[0], name);
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), 'rgb(255, 255, 255)');
    await page.click('#theme');
    await page.reload();
    await settled(page);
    assert.equal(await text('#status'), 'shop.Main.main: 60 ms, 60.00%');
    assert.equal(await background(), 'rgb(18, 21, 27)');
    await page.goBack();
    await page.getByText('all: 100 ms, 100.00%').waitFor();
  }));

test('the inverted graph leads from a function to its callers', () =>
  withPage('version1', [], 'tab=flame', async () => {
    await press(page, 'i', 'ArrowDown');
    assert.equal(await text('#status'), 'shop.Item.price: 40 samples, 40.00%');
    assert.deepEqual([(await point(page, 2, 50))[0], (await point(page, 2, 90))[0]], ['shop.Cart.total', 'shop.Tree.walk']);
    assert.deepEqual((await point(page, 3, 50)).filter((_, line) => line % 2 === 0), ['shop.Main.main', 'Total: 30 samples, 30.00%']);
  }));

test('a search marks its matches, counts a sample once, and filters the tables', () =>
  withPage('version1', [], 'tab=flame', async () => {
    const unmarked = await colourAt(page, 2, 85);
    for (const [query, expected] of [['/^shop\\.(Cart|Item)/', 'Matches 55 samples, 55.00%'],
      ['/(/', 'Not a regular expression: Unterminated group'], ['', ''], ['WALK', 'Matches 13 samples, 13.00%']]) {
      await page.fill('#search', query);
      assert.equal(await text('#matches'), expected);
    }
    assert.notDeepEqual(await colourAt(page, 2, 85), unmarked);
    await press(page, 'Enter', '3');
    assert.deepEqual(await rows(), ['3.00% | 3 samples | 13.00% | 13 samples | shop.Tree.walk | Java']);
  }));

test('the tables sort, and give callers, callees and lines', () =>
  withPage('timeline', [], 'tab=functions', async () => {
    assert.equal((await rows())[0], '40.00% | 50 samples | 40.00% | 50 samples | shop.Till.idle | Java');
    await page.getByRole('button', { name: 'Total' }).click();
    assert.match((await rows())[0], /72.00% \| 90 samples \| shop.Main.main/);
    await press(page, 'ArrowDown', 'ArrowDown', 'ArrowDown', 'Enter');
    assert.equal(await text('aside h2'), 'shop.Cart.total');
    assert.deepEqual(await lines(page, 'aside li'), ['32.00% | shop.Main.main', '8.00% | shop.Item.price',
      '16.00% | line 22 C2', '8.00% | line 23 C2']);
    await press(page, '4');
    assert.deepEqual((await rows()).slice(1, 3), ['20.00% | 25 samples | line 3 | shop.Stock.count | C1',
      '16.00% | 20 samples | line 22 | shop.Cart.total | C2']);
  }));

// The tracks: GC pauses to 21 pixels down, the counter to 53, till to 109, then stockist.
test('the timeline shows pauses, counters, tasks and hooks, and a click filters by one', () =>
  withPage('timeline', [], 'tab=flame&dock=open', async () => {
    assert.deepEqual(await pointInTime(page, '#lanes', 10, 85), ['Pause Young', 'gc · shop · java', '100 ms from 800.000 ms']);
    assert.equal((await pointInTime(page, '#lanes', 35, 25)).at(-1), 'Value: 3');
    assert.deepEqual((await pointInTime(page, '#lanes', 151, 95)).slice(0, 2), ['hook 200/1', 'hook · stockist']);
    assert.equal((await pointInTime(page, '#lanes', 140, 77))[0], '</script>"odd"\\x0a😀');
    assert.equal((await pointInTime(page, '#lanes', 98, 15))[0], 'price');
    await click(page);
    assert.deepEqual(await page.locator('.chip').allTextContents(), ['100 ms – 200 ms', 'till']);
    assert.equal((await point(page, 3, 99))[2], 'Total: 10 samples, 100.00%');

    await press(page, 'Escape');
    await pointInTime(page, '#lanes', 120, -10);
    await click(page);
    assert.equal(await text('#status'), 'all: 25 samples, 100.00%');
    await press(page, 'Escape', '5');
    assert.equal((await rows())[0], '400 ms | 2 | 200 ms | 300 ms | checkout | shop | task');
    await press(page, 'ArrowDown', 'Enter', '2');
    assert.equal(await text('#status'), 'all: 40 samples, 100.00%');
  }));

test('a dragged range filters every view as --from and --to do', () =>
  withPage('timeline', [], '', async () => {
    await pointInTime(page, '#ruler', 30, 20);
    await page.mouse.down();
    await pointInTime(page, '#ruler', 30, 40);
    await page.mouse.up();
    assert.match(await text('#lead h2'), /^The selection has 300 ms of CPU time in 2 threads/);
    await press(page, '3');
    assert.deepEqual((await rows()).map((row) => row.split(' | ').slice(-3, -1).join(' ')),
      ['20 samples shop.Cart.total', '10 samples shop.Stock.count', '20 samples shop.Main.main']);
    await press(page, '2', ']');
    assert.equal(await text('#status'), 'all: 35 samples, 100.00%');
    await press(page, 'j');
    assert.equal(await text('#status'), 'all: 20 samples, 100.00%');
  }));

test('each event and metric has its graph, and a long wait is cut to the range', () =>
  withOutput(['export', '-'], 'tab=flame&range=25000000-75000000', async () => {
    const total = (...args) => collapsedTotal('-e', 'wall', '--from', '25ms', '--to', '75ms', ...args, fixture('waiting'));
    await page.selectOption('#event', 'wall');
    await settled(page);
    assert.equal(await text('#status'), `all: ${total()} samples, 100.00%`);
    await page.selectOption('#state', 'sleeping');
    await page.selectOption('#metric', 'ns');
    assert.equal(await text('#status'), `all: ${total('--state', 'sleeping', '--metric', 'ns') / 1e6} ms, 100.00%`);
  }, { input: readFileSync(fixture('waiting')) }));

test('a call tree and an instruction trace have the totals of their exports', async () => {
  const calls = join(newFolder(), 'calls.data');
  succeed([pinspect, 'record', '-e', 'calls', '-o', calls, '--', ...java(jdks[0], 'CpuSplit', '0.05')]);
  for (const [file, metric] of [[calls, 'calls'], [fixture('itrace'), 'instructions']]) {
    const total = collapsedTotal('--metric', metric, file).toLocaleString('en');
    await withOutput(['export', file], `tab=flame&metric=${metric}`, async () => {
      assert.equal(await text('#status'), `all: ${total} ${metric}, 100.00%`);
      assert.equal(await page.isVisible('#timeline'), metric !== 'calls');
    });
  }
});

/** Records a program ever longer until its report matches, as a busy machine may need. */
function recordUntil(events, args, options, pattern) {
  const file = join(newFolder(), 'run.data');
  for (let seconds = 0.3; seconds < 30; seconds *= 2) {
    succeed([pinspect, 'record', '-e', events, '-o', file, '--', ...java(jdks[0], ...args, `${seconds}`)]);
    const match = pattern.exec(succeed([pinspect, 'report', '-n', '0', ...options, file]).stdout);
    if (match) return [file, match];
  }
  return assert.fail(`no report matched ${pattern}`);
}

test('the summary of any event names the contended lock with its holder, and what allocates', async () => {
  const [locks, [, longest]] = recordUntil('cpu,lock', ['LockFight'], ['-e', 'lock'],
    /(?<!of waiting[^]*)of waiting for (?:\S+\.)?(\S+)\n(?: .*\n)*? +held in .*LockFight\.hold/);
  await withOutput(['export', locks], '', async () => {
    const [title, ...holders] = await finding('most contended');
    assert.equal(title, `The most contended lock is of the class ${longest}`);
    assert.match(holders.join(), /LockFight\.hold/);
    await page.selectOption('#event', 'lock');
    await settled(page);
    assert.match(await text('#lead h2'), /^The recording has [\d.]+ m?s of waiting for locks/);
  });
  const [objects, [, pauses]] = recordUntil('alloc', ['-Xmn2m', 'AllocSites'], [], /^GC +([\d,]+ pauses?)[^]*\d% .* AllocSites\.mediumArrays/m);
  await withOutput(['export', objects], '', async () => {
    assert.match((await finding('were allocated')).join(), /^[\d.]+ [MG]B were allocated.*AllocSites\.mediumArrays/);
    assert.match(await page.locator('.finding', { hasText: 'Garbage' }).textContent(), new RegExp(`(time|s, )${pauses}(,| of the collector)`));
    await press(page, '4');
    assert.match((await rows()).join('\n'), /B \| line [1-9]\d* \| AllocSites\.mediumArrays/);
  });
});

test('names stay text', () =>
  withPage('version1', [], 'tab=flame', async () => {
    assert.equal((await point(page, 2, 20))[0], HOSTILE);
    assert.equal(await page.title(), "java -jar shop.jar '</title><b>' · pinspect");
    for (const tab of ['1', '3', '4']) {
      await press(page, tab);
      assert.ok((await page.innerText('main')).includes(HOSTILE));
      assert.equal(await page.locator('img, header b').count(), 0);
    }
  }));

test('the end of a stack of 100,000 frames can be reached', () =>
  withPage('deep', [], 'tab=flame', async () => {
    await page.locator('#scroller').evaluate((scroller) => new Promise((resolve) => {
      scroller.addEventListener('scroll', resolve);
      scroller.scrollTo(0, 1e9);
    }));
    const { height } = await page.locator('#graph').boundingBox();
    assert.equal((await point(page, height / ROW - 2, 50))[0], 'leaf');
  }));

test('an empty page says why, and a trace without samples has its timeline', async () => {
  await withPage('version1', ['--thread', 'nobody'], 'tab=flame&range=x&zoom=-1&event=no', async () =>
    assert.match(await text('#lead h2'), /No samples: the filters match none/));
  await withPage('trace', [], 'tab=timeline', async () =>
    assert.equal((await pointInTime(page, '#lanes', 36, 68))[0], 'read'));
});

test('a page that is thinned says how, and keeps its totals', () => {
  const stack = (i) => `main;f${i % 1000};g${i};${'step;'.repeat(290)}leaf 1\n`;
  const input = `main;hot 100000\n${Array.from({ length: 5000 }, (_, i) => stack(i)).join('')}`;
  return withOutput(['export', '-'], '', async () => {
    assert.match(await text('#facts'), /Thinned1,460,000 boxes of less than 2 samples are left out/);
    await press(page, '3');
    assert.deepEqual((await rows()).slice(0, 2).map((row) => row.split(' | ').slice(1, 5).join(' ')),
      ['100,000 samples 95.24% 100,000 samples hot', '5,000 samples 4.76% 5,000 samples leaf']);
  }, { input });
});

test('the runs of a side of a diff add up by time', () => {
  const [coarse, fine] = [makeRecording('coarse', 10_000_000, 53), makeRecording('fine', 1_000_000, 470)];
  return withOutput(['diff', fine, '--vs', coarse, fine], '', async () => {
    await press(page, '2');
    assert.equal((await point(page, 1, 30)).at(-1), 'After: 53.00%');
  });
});

test('a diff colours what grew and what shrank', () => {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'a'), 'main;grows 2000\nmain;same 4000\nmain;shrinks 4000\n');
  writeFileSync(join(cwd, 'b'), 'main;grows 4000\nmain;same 4000\nmain;shrinks 2000\n');
  return withOutput(['diff', 'a', 'b'], '', async () => {
    assert.deepEqual(await finding('grew'), ['1 function grew', '+20.00 | grows']);
    await press(page, '2');
    assert.deepEqual(await point(page, 2, 30), ['grows', '+20.00 points', 'Before: 20.00%', 'After: 40.00%']);
    const redness = async (percent) => colourAt(page, 2, percent).then(([red, , blue]) => Math.round((red - blue) / 60));
    assert.deepEqual([await redness(30) > 0, await redness(60) === 0, await redness(90) < 0], [true, true, true]);
    await page.click('#side');
    assert.equal((await point(page, 2, 30))[0], 'same');
    await press(page, '3');
    assert.match((await rows())[0], /^\+20.00 \| \+1\d\.\d\d to \+2\d\.\d\d \| 20.00% \| 40.00% \| grows \| grew$/);
  }, { cwd });
});
