// Each export, as other people's programs read it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { inProject, jdks, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { launchBrowser } from '../support/page.js';

const fixture = (name) => inProject(`tests/fixtures/${name}.data`);
const CASES = [['version1', 'cpu'], ['waiting', 'wall']];

function exported(extension, name, ...args) {
  const file = join(newFolder(), `profile.${extension}`);
  succeed([pinspect, 'export', ...args, '-o', file, fixture(name)]);
  return file;
}

/** Sums [frames from the root, value] into sorted lines of collapsed stacks. */
function collapse(stacks) {
  const sums = new Map();
  for (const [frames, value] of stacks) {
    const key = frames.map((frame) => frame.replaceAll(';', ':')).join(';');
    sums.set(key, (sums.get(key) ?? 0) + value);
  }
  return [...sums].map((entry) => entry.join(' ')).sort();
}

const ours = (name, ...args) => readFileSync(exported('folded', name, ...args), 'utf8').trim().split('\n').sort();

test('go tool pprof reads our stacks, times, lines and threads', () => {
  const pprof = (file, ...args) => succeed(['go', 'tool', 'pprof', '-symbolize=none', ...args, file]).stdout;
  for (const [name, event] of CASES) {
    const traces = pprof(exported('pb.gz', name, '-e', event), '-traces', '-sample_index=samples').split(/^-+\+-+\n/m).slice(1, -1);
    assert.deepEqual(collapse(traces.map((trace) => {
      const frames = trace.trimEnd().split('\n').filter((line) => !/^ *\w+: {2}/.test(line));
      return [frames.map((line) => line.slice(13)).reverse(), parseInt(frames[0])];
    })), ours(name, '-e', event));
  }
  const top = pprof(exported('PPROF', 'version1'), '-top', '-lines', '-tagfocus=thread=main');
  assert.match(top, /of 100ms total/);
  assert.match(top, /40ms +40.00%.*shop.Item.price :5/);
});

test('the JDK\'s jfr reads our stacks, threads and lines', () => {
  const jfr = (jdk, ...args) => succeed([join(jdk.home, 'bin/jfr'), '-J-Dstdout.encoding=UTF-8', '-J-Dfile.encoding=UTF-8', ...args]).stdout;
  for (const [i, [name, event]] of CASES.entries()) {
    const { events } = JSON.parse(jfr(jdks.at(i - 1), 'print', '--json', '--stack-depth', '99', '--events', '*Sample', exported('jfr', name, '-e', event))).recording;
    const nameOf = ({ method, lineNumber }) =>
      (lineNumber > 0 || method.type.name.includes('/') ? `${method.type.name.replaceAll('/', '.')}.` : '') + method.name;
    assert.deepEqual(collapse(events.map(({ values: { stackTrace, samples = 1, sampledThread: { osName, osThreadId } } }) =>
      [[`[${osName} tid=${osThreadId}]`, ...stackTrace.frames.map(nameOf).reverse()], samples])), ours(name, '-e', event, '--threads'));
  }
  if (jdks.at(-1).version >= 21) {
    assert.match(jfr(jdks.at(-1), 'view', 'hot-methods', exported('jfr', 'version1')), /shop.Item.price\(\) +40 +40.00%/);
  }
  assert.match(jfr(jdks[0], 'summary', exported('jfr', 'version1', '--thread', 'nobody')), /ExecutionSample +0/);
});

test('speedscope shows each thread with our names and totals, and the tasks of chrome', async (t) => {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage({ offline: true });
  await page.goto(pathToFileURL(inProject('node_modules/speedscope/dist/release/index.html')).href);
  await page.setInputFiles('input[type=file]', exported('speedscope.json', 'version1'));
  await page.getByText('main tid=11').first().waitFor();
  const table = async () => {
    await page.locator('table > tr').first().waitFor();
    return page.locator('table > tr').evaluateAll((rows) => rows.map((row) =>
      [...row.cells].map((cell) => cell.textContent.replace(/ \([\d.]+%\)$/, '')).join(' ')));
  };
  await page.keyboard.press('3');
  assert.deepEqual((await table()).slice(0, 2), ['40 40 shop.Item.price', '45 10 shop.Cart.total']);
  for (const thread of ['GC Thread#0 tid=12', 'tid=20']) {
    await page.keyboard.press('n');
    await page.getByText(thread).first().waitFor();
  }
  assert.equal((await table())[0], '15 15 </script><img src=x onerror=alert(1)>"a;b\n\x1b[2J😀\\xff<!--');

  await page.reload();
  await page.setInputFiles('input[type=file]', exported('json', 'itt', '-f', 'chrome'));
  await page.getByText('a name that is too long').first().waitFor();
  await page.keyboard.press('3');
  assert.deepEqual((await table()).slice(0, 2).map((row) => row.split(' {')[0]), ['5.00ms 3.00ms timed', '2.00ms 2.00ms by_function']);
});

/** The packets as protoc decodes them: each message maps a field's number to its values. */
function packetsOf(file) {
  const open = [{}];
  const input = readFileSync(file);
  for (const line of succeed(['protoc', '--decode_raw'], { input }).stdout.trim().split('\n')) {
    const [, field, value] = /^ *(\d+)(?:: (.*)| \{)$/.exec(line) ?? [];
    if (field) (open.at(-1)[field] ??= []).push(value ?? open[open.push({}) - 1]);
    else open.pop();
  }
  // With the published schema, which is in no package, every field must also have a name.
  const schema = process.env.PERFETTO_PROTO;
  if (schema) {
    assert.doesNotMatch(succeed(['protoc', '--decode=perfetto.protos.Trace', `-I${dirname(schema)}`, basename(schema)], { input }).stdout, /^ *\d+[: ]/m);
  }
  return open[0][1];
}

/** Without a schema protoc may take a text for a message, so texts are read from the bytes. */
function internedTexts(file, field) {
  const bytes = readFileSync(file);
  const entries = new RegExp(`\\x62.\\x${(field << 3 | 2).toString(16)}.\\x08(.)\\x12(.)`, 'gs');
  return new Map([...bytes.toString('latin1').matchAll(entries)].map(({ 0: head, 1: id, 2: length, index }) =>
    [`${id.charCodeAt(0)}`, bytes.toString('utf8', index + head.length, index + head.length + length.charCodeAt(0))]));
}

test('protoc reads our samples from the Perfetto trace', () => {
  for (const [name, event] of CASES) {
    const file = exported('pftrace', name, '-e', event);
    const [packets, names] = [packetsOf(file), internedTexts(file, 5)];
    const stacks = new Map(packets.flatMap((packet) => packet[12]?.[0][7] ?? []).map((stack) => [stack[1][0], stack[2]]));
    assert.deepEqual(collapse(packets.flatMap((packet) => packet[66] ?? [])
      .map((sample) => [stacks.get(sample[4][0]).map((frame) => names.get(frame)), 1])), ours(name, '-e', event));
  }
});

test('the Perfetto trace has nested tasks, locks, pauses, counters, markers and hooks', () => {
  packetsOf(exported('pftrace', 'trace'));
  const file = exported('pftrace', 'timeline');
  const names = internedTexts(file, 2);
  const [open, seen] = [new Map(), []];
  for (const { 8: time, 11: events } of packetsOf(file).filter((packet) => packet[11])) {
    const [{ 9: [type], 10: name, 11: [track] }, ms] = [events[0], time[0] / 1e6 - 5000];
    if (type === '1') open.set(track, [...open.get(track) ?? [], `${names.get(name[0])} ${ms}`]);
    else seen.push(type === '2' ? `${open.get(track).pop()}-${ms}` : type === '3' ? `${names.get(name[0])} ${ms}` : 'counter');
  }
  assert.equal(seen.filter((entry) => entry === 'counter').length, 10);
  assert.deepEqual(seen.filter((entry) => entry !== 'counter'), ['price 100-200', 'checkout 100-400', 'restocked 500',
    'stock 400-550', 'stock 450-550', 'stock 550-560', 'checkout 600-700', '</script>"odd"\\x0a😀 750-790',
    'Pause Young 800-900', 'hook 200/1 950']);
});

test('an export refuses what it would have to ignore or guess', () => {
  for (const [args, message] of [[['-o', 'profile.svg'], /choose a format/], [['-f', 'jfr', '--metric', 'ns'], /not for jfr/]]) {
    const { status, stderr } = run([pinspect, 'export', ...args, fixture('version1')]);
    assert.equal(status, 2);
    assert.match(stderr, message);
  }
});
