// Whole native stacks, with the right names.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { test } from 'node:test';
import { java, jdks, needsKernel, needsPerf, newFolder, pinspect, program, succeed, testEngines } from '../support/harness.js';
import { assertNear, isWhole, record, totalsOf, weightOf } from '../support/profile.js';
import { recordRunning, whileRunning } from '../support/running.js';

testEngines('stacks pass through libc and unloaded libraries', (engine) => {
  const profile = record({ engine }, [program('native_split'), '0.8']);
  profile.assertCalledThrough('_start', 'main', 'run_for', 'sorter', /qsort/, 'compare');
  profile.assertCalledThrough('_start', 'main', 'run_plugin', 'run_for', 'plugin_a');
  profile.assertCalledThrough('_start', 'main', 'run_plugin', 'run_for', 'plugin_b');
});

testEngines('stacks that differ only far from their leaf keep their own callers, in coroutines too', (engine) => {
  const profile = record({ engine, interval: 0.5 }, [program('contexts')]);
  assert.ok(weightOf(profile.stacks().filter(isWhole)) > 0.98 * weightOf(profile.stacks()), profile.describe());
  for (const caller of ['first', 'second', 'left', 'right']) {
    const stacks = profile.stacks(`for_${caller}`).filter(isWhole);
    assert.notEqual(stacks.length, 0, caller);
    assert.deepEqual(stacks.filter(({ names }) => names[names.indexOf('descend') - 1] !== caller), []);
  }
});

testEngines('a jitdump file names generated code, and stacks pass through Python\'s trampolines', (engine) => {
  record({ engine }, [program('trampolines'), newFolder()]).assertCalledThrough('_start', 'main', 'py::outer', 'evaluate', 'py::inner', 'work');
});

testEngines('the vDSO is under its caller', (engine) => {
  const samples = record({ engine }, [program('vdso')]).records('sample')
    .filter(({ frames }) => frames.at(-1)?.module?.includes('vdso'));
  const called = samples.filter(({ frames }) => frames.some(({ name }) => name === 'main'));
  assert.notEqual(samples.length, 0);
  assert.ok(called.length >= 0.95 * samples.length, `${called.length} of ${samples.length}`);
});

for (const stack of ['own-stack', 'sigaltstack']) {
  testEngines(`a signal handler is under the code that it interrupted: ${stack}`, (engine) => {
    record({ engine }, [program('signal_frames'), stack])
      .assertCalledThrough('_start', 'interrupted', 'raise', 'handler');
  });
}

test('kernel frames are under the code that made the system call', needsKernel, () => {
  const profile = record({ engine: 'perf' }, [program('kernel_time')]);
  profile.assertCalledThrough('main', 'read_zeros', /sys_read/, /^vfs_read/);
  profile.assertTimes(profile.truth);
});

test('the kernel\'s work for our signal is no part of a profile', needsKernel, () => {
  const profile = record({ engine: 'perf', interval: 0.2 }, java(jdks[0], 'DeepCallers', '1', '1000'));
  assert.ok(profile.info().captures > 1000);
  const ours = profile.stacks('DeepCallers.descend', /restore_rt|rt_sigreturn|^store_sample/);
  assert.equal(ours.length, 0, profile.describe(ours));
});

testEngines('a stack of 1 MB stays whole in user mode', (engine) => {
  const profile = record({ engine, interval: 10 }, [program('deep_stack')]);
  const stacks = profile.stacks().filter(({ names }) => names.at(-1) === 'bottom');
  assert.notEqual(stacks.length, 0);
  for (const { names } of stacks) {
    assert.equal(names[0], '_start');
    assert.equal(names.filter((name) => name === 'descend').length, Number(profile.stdout));
  }
});

test('deep stacks that find no room keep their inner frames, and are not lost', () => {
  const profile = record({ options: ['-e', 'cpu,malloc', '-i', 'malloc=4096'] }, [program('deep_stack'), 'allocate']);
  const bytes = totalsOf(profile, 'malloc', 'bytes');
  assert.equal(profile.info().lost, 0);
  assert.notEqual(bytes('[truncated]', 'descend', 'bottom'), 0);
  assertNear(bytes('descend', 'bottom') / 1e6, 40, 0.5, 'MB');
});

testEngines('so does one with a buffer of 200 KB that is being written', (engine) => {
  record({ engine }, [program('deep_callers'), 'buffer']).assertCalledThrough('_start', 'with_buffer', 'fill');
});

for (const scenario of ['quick-turns', 'slow-turns', 'turns-and-pauses']) {
  test(`a deep stack whose callers change unseen is marked, not guessed: ${scenario}`, needsPerf, () => {
    const profile = record({ engine: 'perf' }, [program('deep_callers'), scenario]);
    const wrong = [...profile.stacks('first', 'under_second'), ...profile.stacks('second', 'under_first')];
    assert.ok(profile.total('under_first') > 200 && profile.total('under_second') > 200);
    assert.equal(weightOf(wrong.filter(isWhole)), 0, profile.describe(wrong));
    if (scenario === 'quick-turns') assert.match(profile.read('info'), /--engine\s+timer/);
  });
}

test('the kernel\'s copy of a stack comes to pass pages that were never touched', needsPerf, () => {
  record({ engine: 'outside' }, [program('unused_buffer')]).assertCalledThrough('run', 'with_buffer', 'work');
});

for (const way of ['quietly', 'protected']) {
  testEngines(`code that was moved to anonymous memory keeps its names: ${way}`, (engine) => {
    record({ engine }, [program('moved_code'), way]).assertCalledThrough('_start', 'main', 'hot');
  });
}

test('also in a process that is running already', needsPerf, async () => {
  await whileRunning([program('moved_code'), 'quietly', 'wait'], ({ programPid }) => {
    recordRunning(programPid).assertCalledThrough('_start', 'main', 'hot');
  });
});

testEngines('C++ and Rust names are demangled, and odd ones survive', (engine) => {
  const profile = record({ engine }, [program('names')]);
  profile.assertCalledThrough('main', /^shapes::Circle<int>::area\b/);
  profile.assertCalledThrough('main', 'parser::lexer::next');
  profile.assertCalledThrough('main', 'mycrate::inner::run');
  // The collapsed format has no way to escape its separator, but the name must stay one frame.
  profile.assertCalledThrough('main', /^semi.+colon <'𝒳'>$/u);
  profile.assertCalledThrough('main', /^latin\\xe9$/i);

  for (const args of [['report'], ['dump', '--json']]) {
    const { stdout } = succeed([pinspect, ...args, profile.file], { encoding: 'buffer' });
    assert.match(new TextDecoder('utf-8', { fatal: true }).decode(stdout), /semi;colon <'𝒳'>/u);
  }
});

testEngines('generated code is named by perf-PID.map', (engine) => {
  const profile = record({ engine }, [program('jit')]);
  rmSync(profile.stdout.trim());
  profile.assertCalledThrough('_start', 'main', 'script:count down');
  assert.ok(profile.total('script:count down') > profile.total() / 2, profile.describe());
});
