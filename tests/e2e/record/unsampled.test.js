// Every descendant's CPU time is in the profile: sampled, or marked as not sampled under its program.
import assert from 'node:assert/strict';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import {
  jdks, messages, needs, needsKernel, needsPerf, newFolder, pinspect, program, startUntilReady, succeed, testEngines,
} from '../support/harness.js';
import { allIn, assertNear, Profile, record, sum, truthOf } from '../support/profile.js';
import { asNobody, needsRoot, publicFolder } from '../support/running.js';

const UNSEEN = /not sampled\]$/;
const paranoid = Number(readFileSync('/proc/sys/kernel/perf_event_paranoid', 'utf8'));
const needsUserMode = { ...needsRoot, ...needsPerf, ...needs(paranoid === 2, 'kernel.perf_event_paranoid is not 2') };

function recordAsNobody(name, ...args) {
  const profile = new Profile();
  chmodSync(dirname(profile.file), 0o777);
  const output = succeed([...asNobody, 'bin/pinspect', ...profile.recording([`./${name}`, ...args]).slice(1)],
    { cwd: publicFolder(name) });
  return Object.assign(profile, output, { truth: truthOf(output.stdout) });
}

/** The profile has all the time, and `record` and the report each give the cause once. */
function assertExplained(profile, cause) {
  const info = profile.info();
  assertNear(profile.total() * 1e6 / info.kernel_cpu_ns, 1, 0.1, 'shown over counted time');
  assert.equal(info.unseen_cpu_ns, profile.total(UNSEEN) * 1e6);
  assert.equal(info.sampled_cpu_ns + info.unseen_cpu_ns, profile.total() * 1e6);
  assert.equal(messages(profile.stderr).length, 1, profile.stderr);
  assert.match(profile.stderr, /% of the CPU time was not sampled: /);
  for (const text of [profile.stderr, profile.read('report')])
    assert.equal(text.split('\n').filter((line) => cause.test(line)).length, 1, text);
}

const WRAPPERS = [['timeout', '60'], ['sh', '-c', '"$@"; true', 'sh'], ['env', '-i']];

for (const wrapper of WRAPPERS) {
  const command = [...wrapper, program('spin_static'), '300'];

  test(`a static program behind ${wrapper[0]} is sampled`, needsKernel, () => {
    const profile = record({}, command);
    profile.assertTimes(profile.truth);
    assert.ok(profile.total(UNSEEN) <= 0.05 * profile.total(), profile.describe());
    assert.doesNotMatch(profile.stderr, /not sampled/);
  });

  test(`a static program behind ${wrapper[0]} has its time by name [timer]`, () => {
    const profile = record({ engine: 'timer' }, command);
    profile.assertTimes(allIn('[spin_static]', profile.truth));
    assertExplained(profile, /cannot enter static or Go programs/);
  });
}

test('time that was not sampled has its process and its moment in every reader', () => {
  const profile = record({ engine: 'timer' },
    ['sh', '-c', '"$1" 400; sleep 0.4; "$0" 400', program('spin'), program('spin_static')]);
  const info = profile.info();
  assertNear(info.sampled_cpu_ns / 1e6, 400, 100, 'milliseconds sampled');
  assertNear(profile.total('spin') / profile.total(), 0.5, 0.1, 'share of the function that was sampled');
  assert.ok(info.broken_stacks + info.truncated_stacks < 40, 'they count as partial stacks');

  const { pid } = profile.records('process').find(({ name }) => name === 'spin_static');
  const own = profile.records('sample').filter((sample) => sample.pid === pid);
  for (const { unsampled, tid, frames } of own) {
    assert.deepEqual([unsampled, tid, ...frames.map(({ name }) => name)],
      ['no_sampler', 0, '[spin_static]', '[not sampled]']);
  }
  const weight = sum(own.map((sample) => sample.weight));
  const start = profile.records('process').find(({ name }) => name === 'spin').time_ns - info.start_time_ns;
  assert.match(profile.read('export', '-f', 'collapsed', '--to', `${Math.round(start / 1e6) - 100}ms`),
    new RegExp(`^\\[spin_static\\];\\[not sampled\\] ${weight}$`, 'm'));
  assert.match(profile.read('report', '--processes'), new RegExp(`spin_static pid=${pid}`));
  assert.match(profile.read('report', '--threads'), /\[unknown thread\]/);
  assert.match(profile.read('report', '--view', 'annotate', '[not sampled]'), /no sample caught/);
  const exported = join(newFolder(), 'profile.pb.gz');
  profile.read('export', '-f', 'pprof', '-o', exported);
  assert.match(succeed([pinspect, 'report', exported]).stdout, /\[not sampled\]/);
});

test('an ordinary user sees how much is in the kernel', needsUserMode, () => {
  const profile = recordAsNobody('kernel_time');
  profile.assertTimes([['[kernel, not sampled]', profile.truth[0][1]]]);
  assert.equal(profile.total('[kernel_time]', UNSEEN) > 0.9 * profile.total(), true, profile.describe());
  assertExplained(profile, /spent in the kernel.*perf_event_paranoid/);
});

test('so does one who attaches', needsUserMode, async () => {
  const cwd = publicFolder();
  const { programPid, finish } = await startUntilReady(
    [...asNobody, 'sh', '-c', 'echo ready $$; exec cat /dev/zero >/dev/null'], { cwd });
  const profile = Object.assign(new Profile(), { file: join(cwd, 'cat.data') });
  try {
    Object.assign(profile, succeed(
      [...asNobody, 'bin/pinspect', 'record', '-o', profile.file, '-d', '1s', '-p', `${programPid}`], { cwd }));
  } finally {
    process.kill(programPid);
    await finish();
  }
  assert.ok(profile.total('[cat]', '[kernel, not sampled]') > 0.7 * profile.total(), profile.describe());
  assert.match(profile.stderr, /not sampled: it was spent in the kernel/);
});

for (const scenario of ['threads', 'server']) {
  test(`what inherited events miss is counted at exit: ${scenario}`, needsUserMode, () => {
    const profile = recordAsNobody('short_lives', scenario);
    const [[, brief]] = profile.truth;
    assert.ok(profile.total('[short_lives]', UNSEEN) + profile.total('brief') > 0.9 * brief, profile.describe());
    assertExplained(profile, /ended before their next sample/);
    assert.ok(profile.records('sample').filter(({ unsampled }) => unsampled).length < 50 * profile.info().duration_ns / 1e9 + 20);
  });
}

test('samples that wait for their callers are not also a gap', needsUserMode, () => {
  const profile = recordAsNobody('deep_callers', 'buffer');
  assertNear(profile.total() * 1e6 / profile.info().kernel_cpu_ns, 1, 0.1, 'shown over counted time');
});

testEngines('workers that are born while the recorder is stopped are sampled', (engine) => {
  const profile = record({ engine }, [program('short_lives'), 'late_workers']);
  profile.assertTimes(profile.truth);
});

test('what a stopped recorder lost does not inflate the rest', needsKernel, () => {
  const profile = record({}, [program('short_lives'), 'starve']);
  const [[, unheard], [, lasting]] = profile.truth;
  assertNear(profile.total('lasting') / profile.total(), lasting / (lasting + unheard), 0.06, 'share of lasting');
  assertExplained(profile, /recorder was stopped/);
});

test('each rotated file has its own part', () => {
  const folder = join(newFolder(), 'files');
  succeed([pinspect, 'record', '--engine', 'timer', '--rotate', '1s', '-i', '1ms', '-o', folder, '--',
    'timeout', '60', program('spin_static'), '1500']);
  const infos = readdirSync(folder).filter((name) => !name.startsWith('.'))
    .map((name) => JSON.parse(succeed([pinspect, 'info', '--json', join(folder, name)]).stdout));
  assert.ok(infos.length > 1);
  for (const info of infos)
    assertNear(info.sampled_cpu_ns + info.unseen_cpu_ns, info.kernel_cpu_ns, 50e6, 'nanoseconds in a file');
});

testEngines('a run of a few milliseconds has no word of a gap', (engine) => {
  assert.doesNotMatch(record({ engine }, ['sh', '-c', 'true']).stderr, /not sampled/);
});

testEngines('our cost says what it leaves out', (engine) => {
  assert.match(record({ engine }, [program('spin'), '20']).read('report'),
    /^Our cost .* in the recorder; not counted is the kernel's work in the program for each sample/m);
});

test('our cost includes our thread in a JVM', () => {
  const profile = record({ event: 'lock', interval: '1s' }, [jdks[0].java, '-cp', program('classes'), 'SleepVsSpin', '1']);
  const { captures, capture_ns: ns } = profile.info();
  // Without that thread, it would be some microseconds for each stack.
  assert.ok(ns > 100e3 + captures * 100e3, `${ns} ns for ${captures} stacks`);
});
