// Which engine samples, how often, and whether that adds up.
import assert from 'node:assert/strict';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { jdks, needsPerf, program, run, succeed } from '../support/harness.js';
import { assertNear, Profile, record, truthOf } from '../support/profile.js';
import { asNobody, publicFolder } from '../support/running.js';

test('perf is chosen where it is permitted, and named in the report', needsPerf, () => {
  const profile = record({}, [program('spin'), '100']);
  assert.equal(profile.info().engine, 'perf');
  assert.match(profile.read('report'), /\bperf\b/);
});

test('timer is chosen where perf_event is refused, and named in the report', () => {
  const profile = new Profile();
  const { stdout } = succeed([program('without_perf'), ...profile.recording([program('spin'), '300'])]);
  assert.equal(profile.info().engine, 'timer');
  assert.match(profile.read('report'), /\btimer\b/);
  profile.assertTimes(truthOf(stdout));
});

for (const settings of [{ engine: 'perf' }, { event: 'page-faults' }]) {
  test(`asking for ${Object.values(settings)} where perf_event is refused fails`, () => {
    const command = new Profile(settings).recording(['echo', 'started']);
    const { status, stdout, stderr } = run([program('without_perf'), ...command]);
    assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
    assert.match(stderr, /perf_event/);
  });
}

test('perf samples every 100 µs', needsPerf, () => {
  const profile = record({ engine: 'perf', interval: 0.1 }, [program('spin'), '400']);
  profile.assertTimes(profile.truth);
  assertNear(profile.records('sample').length, 4000, 1000, 'stacks taken');
});

test('page faults are counted where they happen', needsPerf, () => {
  const profile = record({ event: 'page-faults', interval: 10 }, [program('page_faults')]);
  assertNear(profile.total('main', 'touch_many'), 15000, 300, 'faults in touch_many');
  assertNear(profile.total('main', 'touch_few'), 5000, 100, 'faults in touch_few');
  assertNear(profile.total('touch_none'), 0, 10, 'faults in touch_none');
});

test('a static program is sampled from outside', needsPerf, () => {
  const profile = record({}, [program('spin_static'), '300']);
  assert.equal(profile.info().engine, 'perf');
  profile.assertTimes(profile.truth);
  profile.assertCalledThrough('_start', 'main', 'spin');
});

for (const engine of [undefined, 'timer']) {
  test(`a user without root profiles a JVM with the ${engine ?? 'default'} engine`, () => {
    const folder = publicFolder('can_sample', 'classes');
    const asUser = process.getuid() === 0 ? asNobody : [];
    const profile = new Profile({ engine });
    chmodSync(join(profile.file, '..'), 0o777);
    const [, ...args] = profile.recording([jdks[0].java, '-cp', 'classes', 'DeepStack', '3']);
    const { stdout } = succeed([...asUser, 'bin/pinspect', ...args], { cwd: folder });

    const permitted = run([...asUser, './can_sample', 'user'], { cwd: folder }).status === 0;
    assert.equal(profile.info().engine, engine ?? (permitted ? 'perf' : 'timer'));
    profile.assertTimes(truthOf(stdout));
    profile.assertCalledThrough('JavaMain', 'DeepStack.main', 'Work.compute');
  });
}
