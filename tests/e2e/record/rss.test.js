// The event rss, against programs that know where their memory is.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { allJdks, java, jdks, needsPerf, pinspect, program, succeed } from '../support/harness.js';
import { assertNear, Profile, record } from '../support/profile.js';
import { whileRunning } from '../support/running.js';

const malloc = { event: 'malloc', interval: 1 << 18 };

const partsOf = (profile, event = 'rss') => Object.fromEntries(
  [...profile.read('report', '-e', event).matchAll(/^ *[\d.]+% +([\d.]+) +(?:[+-][\d.]+ +)?(.*)$/gm)].map(([, mb, part]) => [part, Number(mb)]));

function assertParts(profile, expected, tolerance) {
  const parts = partsOf(profile);
  for (const [part, megabytes] of Object.entries(expected))
    assertNear(parts[part] ?? 0, megabytes, tolerance, `${part} in ${JSON.stringify(parts)}`);
}

test('a running program has its blocks, free blocks, stacks and mappings told apart', needsPerf, () =>
  whileRunning([program('resident')], ({ programPid }) => {
    const profile = new Profile();
    succeed([pinspect, 'record', '-e', 'rss', '-d', '300ms', '-o', profile.file, '-p', `${programPid}`]);
    assertParts(profile, { 'malloc, in use': 30, 'malloc, free': 20, 'thread stacks': 16, unexplained: 10 }, 2.5);
  }));

test('under jemalloc, the sampled blocks are those in use, and leaks has the table too', () => {
  const profile = record(malloc, [program('resident')], { input: '', env: { ...process.env, LD_PRELOAD: 'libjemalloc.so.2' } });
  assert.deepEqual(partsOf(profile, 'leaks'), partsOf(profile));
  assertParts(profile, { 'malloc, in use': 40, 'thread stacks': 16 }, 8);
});

test('a short program has its table, also if no sample waits at its end', () => {
  assertParts(record({ ...malloc, interval: 1e9 }, [program('resident')], { input: '' }), { 'thread stacks': 16 }, 2.5);
});

for (const [jdk, ...flags] of [...allJdks.map((each) => [each]), ...jdks.map((each) => [each, '-XX:+UseZGC'])]) {
  test(`a JVM has its heap and its direct buffers [${[jdk.name, ...flags].join(' ')}]`, () => {
    const profile = record(malloc, java(jdk, ...flags, '-Xms256m', '-Xmx256m', '-XX:+AlwaysPreTouch', 'ResidentParts'));
    assertParts(profile, { 'Java heap': 268, 'direct buffers': 60 }, 4);
    assertParts(profile, { unexplained: 0 }, 20);
  });
}

test('an allocator that is linked into the program is told of', () =>
  assert.match(record(malloc, [program('own_allocator')]).read('info'), /own_allocator has an allocator of its own/));
