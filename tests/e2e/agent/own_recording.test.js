// A program starts and stops its own recording.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { javaWithApi } from '../support/facility.js';
import { jdks, needsPerf, program, run, succeed } from '../support/harness.js';
import { Profile } from '../support/profile.js';

test('a C program records a part of itself', needsPerf, () => {
  const profile = new Profile({ options: ['-e', 'cpu,wall'] });
  const { stdout, stderr } = succeed([program('own_recording'), ...profile.options]);
  assert.match(stdout, /^.*already.*\nchildren left: 0\n$/);
  assert.equal(stderr, '');
  assert.ok(profile.total('main', 'during') > 200, profile.describe());
  assert.equal(profile.total('outside'), 0);
});

test('a start that fails gives the cause', () => {
  const { status, stdout } = run([program('own_recording'), '-e', 'nonsense']);
  assert.equal(status, 1);
  assert.match(stdout, /nonsense/);
  assert.match(run(javaWithApi(jdks[0], 'OwnRecording', '-o', '/no/folder/x')).stderr, /IOException: .*\/no\/folder/);
});

function assertRecordsItself(jdk, before) {
  const profile = new Profile({ options: ['-e', 'cpu,alloc'] });
  succeed([...before, ...javaWithApi(jdk, '-XX:+DisableAttachMechanism', 'OwnRecording', ...profile.options)]);
  assert.ok(profile.total('OwnRecording.during') > 0, profile.describe());
  assert.equal(profile.total('OwnRecording.outside'), 0);
  const allocated = profile.read('export', '-f', 'collapsed', '-e', 'alloc');
  assert.match(allocated, /OwnRecording\$During \d+/);
  assert.doesNotMatch(allocated, /OwnRecording\$Before/);
}

for (const jdk of jdks) {
  test(`a JVM records a part of itself, twice, with the attach mechanism off [${jdk.name}]`, () => assertRecordsItself(jdk, []));
  test(`it does so without perf_event too [${jdk.name}]`, () => assertRecordsItself(jdk, [program('without_perf')]));
}
