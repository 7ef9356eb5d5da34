// A time namespace moves a process's clock, but no time in a recording.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { needs, needsPerf, program, run, succeed } from '../support/harness.js';
import { assertNear, Profile, truthOf } from '../support/profile.js';

const shifted = (seconds) => ['unshare', '--time', '--monotonic', `${seconds}`, '--fork'];
const needsNamespace = needs(run([...shifted(1), 'true']).status === 0, 'this user may not make a time namespace');

const setUps = {
  'the program is a day ahead': [[], shifted(86_400)],
  'the program is behind': [[], shifted(-10)],
  'the recorder is a day ahead too': [shifted(86_400), []],
};

for (const [name, [outer, inner]] of Object.entries(setUps)) {
  for (const engine of ['perf', 'timer']) {
    test(`${name} [${engine}]`, { ...needsNamespace, ...(engine === 'perf' ? needsPerf : {}) }, () => {
      const profile = new Profile({ engine, options: ['-e', 'cpu,itt,wall'] });
      const script = ['sh', '-c', '"$0" 200; "$1" 1000', program('spin'), program('itt_pairs')];
      const began = Date.now();
      const { stdout } = succeed([...outer, ...profile.recording([...inner, ...script])]);
      const { duration_ns, start_time_ns, start_realtime_ns } = profile.info();
      assert.ok(duration_ns / 1e6 <= Date.now() - began, `${duration_ns} ns`);
      assertNear(start_realtime_ns / 1e6, began + 30_000, 30_001, 'the start');
      profile.assertTimes(truthOf(stdout));

      const [samples, tasks] = ['sample', 'task_end'].map((type) => profile.records(type));
      assert.ok(tasks.length >= 1000 && new Set(tasks.map(({ time_ns }) => time_ns)).size > 500);
      for (const { type, time_ns } of [...samples, ...tasks])
        assertNear(time_ns - start_time_ns, duration_ns / 2, duration_ns / 2 + 1e7, `the time of a ${type}`);
    });
  }
}
