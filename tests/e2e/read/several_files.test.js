// Several files or a folder as one input, with --since and --until.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inProject, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { makeRecording } from '../support/made_recording.js';
import { sum } from '../support/profile.js';

/** 100 samples in the 110 ms from 2023-11-14 22:13:20 UTC. */
const shop = inProject('tests/fixtures/version1.data');
const at = (ms) => new Date(Date.UTC(2023, 10, 14, 22, 13, 20, ms)).toISOString();

const collapsed = (...args) => succeed([pinspect, 'export', '-f', 'collapsed', ...args]).stdout;
const samplesIn = (text) => sum(text.split('\n').map((line) => Number(line.split(' ').at(-1))));

function folderOfCopies(count) {
  const folder = newFolder();
  for (let i = 0; i < count; i++) fs.copyFileSync(shop, join(folder, `${i}.data`));
  return folder;
}

function assertFails(args, status, message) {
  const result = run([pinspect, ...args]);
  assert.deepEqual([result.status, result.stdout], [status, ''], result.stderr);
  assert.match(result.stderr, message);
}

test('a folder gives the sum of its recordings, and other files do not matter', () => {
  const folder = folderOfCopies(3);
  for (const name of ['notes.txt', '.hidden.data']) fs.writeFileSync(join(folder, name), 'a 1\n');
  fs.mkdirSync(join(folder, 'old.data'));
  succeed(['mkfifo', join(folder, 'pipe.data')]);
  assert.equal(collapsed(folder), collapsed(shop).replace(/\d+$/gm, (count) => 3 * count));
  assert.equal(samplesIn(collapsed(folder, join(folder, '0.data'), shop)), 400);
  assert.match(succeed([pinspect, 'report', folder]).stdout, /^Files +3\n/m);
  const info = JSON.parse(succeed([pinspect, 'info', '--json', folder]).stdout);
  assert.deepEqual([info.files, info.complete, info.lost], [3, true, 12]);
  for (const format of ['html', 'pprof', 'jfr', 'speedscope', 'perfetto']) {
    succeed([pinspect, 'export', '-f', format, '-o', join(folder, 'out'), folder]);
  }
  assertFails(['export', '-f', 'pprof', '-o', join(folder, '1.data'), folder], 1, /one of the rec/);
  const appending = run(['sh', '-c', '"$0" export -f collapsed "$1" >>"$1/1.data"', pinspect, folder]);
  assert.match(appending.stderr, /standard output is one of the recordings/);
});

test('2,000 files need few descriptors', () => {
  const command = [pinspect, 'export', '-f', 'collapsed', folderOfCopies(2000)];
  assert.equal(samplesIn(succeed(['prlimit', '--nofile=64', ...command]).stdout), 200_000);
});

test('a bad file among good ones is named and left out', () => {
  const folder = folderOfCopies(2);
  fs.writeFileSync(join(folder, 'empty.data'), '');
  fs.writeFileSync(join(folder, 'cut.data'), fs.readFileSync(shop).subarray(0, 50));
  const { stdout, stderr } = succeed([pinspect, 'report', folder]);
  assert.match(stdout, /^Files +2; 2 more could not be read\n[^]*^Samples +200;/m);
  assert.match(stderr, /left out .*empty.data: the file is empty/);
  assert.match(stderr, /left out .*cut.data: cut short/);
  assertFails(['report', shop, 'typo.data'], 1, /typo.data: No such file/);
});

test("pipes and other tools' files can be among them", () => {
  const [a, b] = ['a', 'b'].map((name) => join(newFolder(), name));
  fs.writeFileSync(a, 'main;f 2\n');
  fs.writeFileSync(b, 'main;f 3\nmain;g 1\n');
  assert.equal(collapsed(a, b), 'main;f 5\nmain;g 1\n');
  const piped = succeed([pinspect, 'export', '-f', 'collapsed', '-', shop], {
    input: fs.readFileSync(shop),
  });
  assert.equal(samplesIn(piped.stdout), 200);
  assertFails(['report', a, shop], 1, /cannot be added to recordings/);
  assertFails(['report', a, '--since', '1h'], 1, /has no times/);
});

test('--since and --until choose what --from and --to do', () => {
  const expected = collapsed(shop, '--from', '20ms', '--to', '50ms');
  assert.ok(samplesIn(expected) > 0 && samplesIn(expected) < 100);
  const period = ['--since', at(20), '--until', at(50)];
  assert.equal(collapsed(shop, ...period), expected);
  const info = JSON.parse(succeed([pinspect, 'info', '--json', shop, ...period]).stdout);
  assert.equal(info.selected_samples, samplesIn(expected));
  const dumped = succeed([pinspect, 'dump', '--json', shop, ...period]).stdout.trim().split('\n')
    .map((line) => JSON.parse(line)).filter(({ type, event }) => type === 'sample' && event === 0);
  assert.equal(sum(dumped.map(({ weight }) => weight)), samplesIn(expected));
  assertFails(['report', shop, '--until', '2020-01-01'], 1, /before 20.*first record is from 2023/);
  assertFails(['report', shop, '--since', '1h', '--from', '1s'], 2, /choose either/);
});

test('diff takes a period for each side', () => {
  const folder = folderOfCopies(2);
  const samples = (...args) => {
    const { before, after } = JSON.parse(succeed([pinspect, 'diff', '--json', ...args]).stdout);
    return [before, after].map((side) => sum(side.map((one) => one.samples)));
  };
  const early = samplesIn(collapsed(folder, '--until', at(20)));
  assert.deepEqual(samples(shop, folder), [100, 200]);
  assert.deepEqual(samples(folder, '--until', at(20), '--vs', '--since', at(20)),
    [early, 200 - early]);
  assert.deepEqual(samples(shop, '--vs', folder, '--until', at(20)), [100, early]);
  assert.deepEqual(samples('--until', at(20), shop, '--vs', folder), [early / 2, early]);
  assertFails(['diff', '--until', '2020-01-01', shop, shop, '--vs', shop, shop], 1, /no file of/);
});

test('files of different intervals add up by time, for each event and in each command', () => {
  const files = [makeRecording('coarse', 10_000_000, 53), makeRecording('fine', 1_000_000, 470)];
  const output = (...args) => succeed([pinspect, ...args, ...files]).stdout;
  const lines = (text) => text.trim().split('\n').sort();
  const expected = ['coarse 530', 'fine 470'];
  for (const event of ['cpu', 'wall', 'alloc', 'lock', 'page-faults']) {
    assert.deepEqual(lines(collapsed('-e', event, ...files)), expected);
  }
  assert.deepEqual(lines(collapsed('--metric', 'ns', ...files)), ['coarse 530000000', 'fine 470000000']);
  for (const view of [[], ['--tree'], ['--view', 'tprof']]) assert.match(output('report', ...view), /53\.00.* coarse/);
  assert.match(output('report'), /every 1 ms[^]*differs between the files/);
  const info = JSON.parse(output('info', '--json'));
  assert.deepEqual([info.interval, info.events[0].samples, info.events[0].lost], [1e6, 1000, 11]);
  const { shared: { frames }, profiles: [{ samples, weights }] } = JSON.parse(output('export', '-f', 'speedscope'));
  assert.equal(sum(weights.filter((_, i) => frames[samples[i][0]].name === 'coarse')), 530);
  const pprof = join(newFolder(), 'both.pb.gz');
  output('export', '-o', pprof);
  assert.deepEqual(lines(collapsed(pprof)), expected);
  assert.match(output('dump', '--json'), /"interval": ?10000000\b/);

  const joined = Buffer.concat(files.map((file) => fs.readFileSync(file)));
  const piped = succeed([pinspect, 'export', '-f', 'collapsed', '-'], { input: joined });
  assert.deepEqual(lines(piped.stdout), expected);
  const folder = newFolder();
  files.forEach((file, i) => fs.copyFileSync(file, join(folder, `${i}.data`)));
  const { functions } = JSON.parse(succeed([pinspect, 'diff', '--json', folder, files[0]]).stdout);
  assert.equal(functions.find(({ name }) => name === 'coarse').before, 53);
});

test('intervals with no useful divisor count in the shortest, and the rounding does not add up', () => {
  const files = [makeRecording('a', 1_003_009, 1000), makeRecording('b', 2_500_000, 1000)];
  assert.deepEqual(collapsed(...files).trim().split('\n').sort(), ['a 1000', 'b 2492']);
});

test('a weight that outgrows a record is whole', () => {
  assert.match(collapsed(makeRecording('a', 1, 1), makeRecording('b', 10_000_000_000, 3)), /^b 30000000000$/m);
});

test('machines of one name count apart', () => {
  const files = [1, 2, 2].map((machine) => makeRecording('-m', machine, 'f', 1000, 1));
  assert.match(succeed([pinspect, 'report', ...files]).stdout, /2 hosts/);
});

test('recordings of one machine have one id', () => {
  const ids = [1, 2].map(() => {
    const file = join(newFolder(), 'true.data');
    succeed([pinspect, 'record', '-o', file, '--', 'true']);
    return JSON.parse(succeed([pinspect, 'dump', '--json', file]).stdout.split('\n')[0]).machine;
  });
  assert.ok(Number.isSafeInteger(ids[0]) && ids[0] > 0);
  assert.equal(ids[0], ids[1]);
});
