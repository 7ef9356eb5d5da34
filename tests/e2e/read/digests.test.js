// A large file is read from its digests and on several threads. That must change no result.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { before, test } from 'node:test';
import { fileWith, pinspect, run, succeed } from '../support/harness.js';
import { recordRequests, repeatRecording } from '../support/made_recording.js';

const FOOTER = 32;
const ENTRY = 64;
let file;
let bytes;
let plain;

function flipped(at) {
  const copy = Buffer.from(bytes);
  copy[at] ^= 1;
  return fileWith(copy);
}

const read = (...args) => succeed([pinspect, ...args]).stdout;
const entries = () => Number(bytes.readBigUInt64LE(bytes.length - FOOTER));
const field = (entry, place) => Number(bytes.readBigUInt64LE(bytes.length - FOOTER - ENTRY * (entries() - entry) + 8 * place));

before(() => {
  const profile = recordRequests();
  file = repeatRecording(profile.file, [Math.ceil(2.5e6 / profile.info().stacks)]);
  bytes = readFileSync(file);
  // A reader finds the directory only at the very end.
  plain = fileWith(Buffer.concat([bytes, Buffer.from('?')]));
});

test('the file has several segments with digests', () => {
  assert.equal(bytes.toString('latin1', bytes.length - 8), 'PIDIGST1');
  assert.ok(entries() >= 3);
});

for (const options of ['', '-e wall', '-e wall --state waiting', '-e alloc', '-e lock', '--threads', '--from 500s --to 600s', '-e wall --to 10s --threads']) {
  test(`report ${options} is the same as from the samples`, () => {
    const args = ['report', '--json', ...options.split(' ').filter(Boolean)];
    assert.equal(read(...args, file), read(...args, plain));
  });
}

test('so are info and diff, and those of several files', () => {
  const counts = (path) => JSON.stringify(JSON.parse(read('info', '--json', path)), (key, value) => (['complete', 'warnings', 'bytes'].includes(key) ? undefined : value));
  assert.equal(counts(file), counts(plain));
  const { functions, subtrees } = JSON.parse(read('diff', '--json', file, plain));
  assert.deepEqual([functions.length > 10, functions.filter(({ change }) => change !== 0), subtrees], [true, [], []]);

  const total = (...paths) => JSON.parse(read('report', '--json', ...paths)).total;
  assert.equal(total(fileWith(Buffer.concat([bytes, bytes]))), 2 * total(file));
  assert.equal(total(file, repeatRecording(file, [1, 1, 3600])), 2 * total(file));
});

test('damage is told of, though a digest has the totals', () => {
  assert.match(run([pinspect, 'info', flipped(field(0, 0) + (field(0, 1) >> 1))]).stderr, /damaged/);
  assert.match(run([pinspect, 'info', flipped(field(0, 5) + 100)]).stderr, /damaged/);
});
