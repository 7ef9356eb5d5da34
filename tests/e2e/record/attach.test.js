// `record -p` with the outside engine.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { stripped } from '../support/altered_jdk.js';
import {
  allJdks, java, jdks, messages, needsKernel, needsPerf, newFolder, pinspect, program, run, startUntilReady,
  succeed,
} from '../support/harness.js';
import { assertNear, Profile, sum, weightOf } from '../support/profile.js';
import {
  asNobody, childrenOf, needsCgroup, needsRoot, publicFolder, recordRunning, until, whileRunning, withCgroup,
} from '../support/running.js';

const steady = [program('server'), 'steady'];
const asRootWithPerf = { ...needsPerf, ...needsRoot };
const stateOf = (pid) => /^State:\s+(\w)/m.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1];

const pidsIn = (profile) => new Set(profile.records('sample').map(({ pid }) => pid));

/** The command as a child of a shell that waits for it. */
const wrapped = (command) => ['sh', '-c', '"$@"; exit', '-', ...command];

/** Starts a recording without an end, and waits until it has a sample. */
async function startRecording(pid, prefix = []) {
  const profile = new Profile();
  const [file, ...args] = [...prefix, pinspect, 'record', ...profile.options, '-p', `${pid}`];
  const recorder = spawn(file, args, { stdio: 'ignore' });
  const ended = once(recorder, 'exit');
  await until(() => /"samples":[1-9]/.test(run([pinspect, 'info', '--json', profile.file]).stdout),
    'there are samples');
  return { profile, recorder, ended };
}

test('a native program gets no signal, and all its time is there', needsPerf, async () => {
  await whileRunning(steady, ({ programPid }) => {
    const profile = recordRunning(programPid);
    profile.assertCalledThrough('_start', 'run_steady', 'serve');
    const info = profile.info();
    assert.deepEqual([info.engine, info.complete, info.command],
      ['outside', true, `process ${programPid}`]);
    assertNear(info.sampled_cpu_ns / info.kernel_cpu_ns, 1, 0.25, 'sampled over counted time');
    assert.ok(info.kernel_cpu_ns < 1.1 * info.duration_ns, 'time from before the recording is counted');
  });
});

for (const jdk of allJdks) {
  test(`a JVM that refuses to be attached to has nothing loaded [${jdk.name}]`, needsPerf, async () => {
    await whileRunning(java(jdk, '-XX:+DisableAttachMechanism', 'Server'), ({ programPid }) => {
      const profile = recordRunning(programPid);
      profile.assertCalledThrough('java.lang.Thread.run', 'Server.serve');
      assert.match(profile.read('report'), /without DebugNonSafepoints.*inlined/);
      assert.doesNotMatch(fs.readFileSync(`/proc/${programPid}/maps`, 'utf8'), /pinspect\.so/);
    });
  });
}

test('a JVM that is stuck shows where', needsPerf, async () => {
  await whileRunning(java(jdks.at(-1), 'Server'), async ({ programPid }) => {
    process.kill(programPid, 'SIGSTOP');
    try {
      await until(() => stateOf(programPid) === 'T', 'it has stopped');
      const profile = recordRunning(programPid, { event: 'wall', interval: '10ms' });
      assert.match(profile.read('export', '-f', 'collapsed', '--state', 'stopped'),
        /JavaMain;.*;Server\.main;Server\.awaitEnd/);
      assert.equal(stateOf(programPid), 'T');
    } finally {
      process.kill(programPid, 'SIGCONT');
    }
  });
});

test('threads and processes that start later are sampled once each', needsPerf, async () => {
  await whileRunning([program('server'), 'spawning'], ({ programPid }) => {
    const profile = recordRunning(programPid, { seconds: 1.5, interval: 0.5 });
    profile.assertCalledThrough('start_thread', 'in_thread');
    profile.assertCalledThrough('run_spawning', 'in_child');
    assertNear(profile.total('in_thread') / profile.total('in_child'), 1, 0.25, 'threads over children');
    const info = profile.info();
    assertNear(info.sampled_cpu_ns / info.kernel_cpu_ns, 1, 0.25, 'sampled over counted time');
  });
});

test('a process whose first thread has ended', needsPerf, async () => {
  await whileRunning([program('server'), 'headless'], async ({ programPid }) => {
    await until(() => stateOf(programPid) === 'Z', 'its first thread has ended');
    recordRunning(programPid).assertCalledThrough('start_thread', 'serve');
  });
});

test('many threads have all their time, though interrupts find no descriptors', needsKernel, async () => {
  await whileRunning([program('server'), 'resting', '200'], ({ programPid }) => {
    const limit = 200 * (3 * cpus().length + 2);
    const profile = recordRunning(programPid,
      { seconds: 3, event: 'wall,sched', interval: '1ms', command: ['prlimit', `--nofile=${limit}`, pinspect] });
    assert.match(profile.info().notes.join(), /Interrupts were not recorded: for 202 threads/);
    const blocked = sum(profile.records('times').map((times) => times.blocked_ns)) / 1e6;
    assertNear(weightOf(profile.stacks('idle')) / blocked, 200 / 202, 0.01, 'wall over sched');
  });
});

test('more threads than descriptors all have their time', needsPerf, async () => {
  await whileRunning([...steady, '600'], async ({ programPid }) => {
    const profile = recordRunning(programPid,
      { event: 'wall', interval: '5ms', command: ['prlimit', `--nofile=${128 + 8 * cpus().length}`, pinspect] });
    assertNear(weightOf(profile.stacks('idle')) / weightOf(profile.stacks('await_end')), 600, 150,
      'the idle threads over the last one');
    assert.equal(new Set(profile.records('sample').map(({ tid }) => tid)).size, 602);
    profile.assertCalledThrough('start_thread', 'idle');
    // The first thread's events are the first that the recorder has to give away.
    assert.ok(weightOf(profile.stacks('main', 'serve')) > 0.5 * weightOf(profile.stacks('await_end')), profile.describe());
  });
});

test('many threads with a cgroup to themselves are watched on the CPUs, and only then',
  { ...needsKernel, ...needsCgroup }, () => withCgroup(({ enter }) =>
    whileRunning([...enter, ...steady, '200'], async ({ programPid }) => {
      async function countKeepers() {
        const { profile, recorder, ended } =
          await startRecording(programPid, ['prlimit', `--nofile=${128 + 8 * cpus().length}`]);
        const keepers = childrenOf(recorder.pid);
        await until(() => profile.info().samples >= 200, 'one stray sample is of no weight');
        recorder.kill('SIGINT');
        await ended;
        assert.deepEqual(keepers.filter((pid) => fs.existsSync(`/proc/${pid}`)), []);
        assert.deepEqual(pidsIn(profile), new Set([programPid]));
        profile.assertCalledThrough('main', 'serve');
        return keepers.length;
      }
      assert.equal(await countKeepers(), 0);
      await whileRunning([...enter, ...steady], async () => assert.notEqual(await countKeepers(), 0));
    })));

test('the descendants of a wrapper are recorded, each once', needsPerf, async () => {
  await whileRunning(wrapped(wrapped(steady)), ({ child, programPid }) => {
    for (const pids of [[child.pid], [programPid, child.pid]]) {
      const profile = recordRunning(pids.join(','), { seconds: 1.5 });
      assert.deepEqual(pidsIn(profile), new Set([programPid]));
      profile.assertCalledThrough('_start', 'run_steady', 'serve');
      const info = profile.info();
      assertNear(info.sampled_cpu_ns / info.kernel_cpu_ns, 1, 0.25, 'sampled over counted time');
    }
  });
});

test("a wrapper's JVM gets the events that need our library, and the timer engine", needsPerf, async () => {
  await whileRunning(wrapped(java(jdks[0], 'Server')), ({ child, programPid }) => {
    const both = recordRunning(`${child.pid},${programPid}`, { seconds: 0.3, options: ['-e', 'cpu,alloc,lock'] });
    both.assertCalledThrough('java.lang.Thread.run', 'Server.serve');
    assert.match(fs.readFileSync(`/proc/${programPid}/maps`, 'utf8'), /libpinspect/);

    const timed = recordRunning(child.pid, { seconds: 0.3, command: [program('without_perf'), pinspect] });
    assert.equal(timed.info().engine, 'timer');
    timed.assertCalledThrough('java.lang.Thread.run', 'Server.serve');

    const counted = new Profile();
    succeed([pinspect, 'record', '-o', counted.file, '-e', 'calls', '-d', '0.2s', '-p', `${child.pid}`]);
    assert.deepEqual(counted.records('process').map(({ pid }) => pid), [programPid]);
  });
});

test("a wrapper whose only JVM cannot be entered is refused by the JVM's cause", async () => {
  await whileRunning(wrapped(java(jdks[0], '-XX:+DisableAttachMechanism', 'Server')), ({ child, programPid }) => {
    const { status, stderr } = run([pinspect, 'record', '-e', 'alloc', '-d', '1s', '-p', `${child.pid}`]);
    assert.equal(status, 1);
    assert.match(stderr, new RegExp(`cannot record process ${programPid}: .*DisableAttachMechanism`));
  });
});

test('the shell that runs pinspect is recorded without pinspect', needsPerf, () => {
  const profile = new Profile({ event: 'wall', interval: '10ms' });
  succeed(['sh', '-c', '"$@" -p $$; exit', '-', pinspect, 'record', ...profile.options, '-d', '0.2s']);
  assert.deepEqual(profile.records('process').map(({ name }) => name), ['sh']);
});

test("a descendant that is another user's is left out, with a note", asRootWithPerf, async () => {
  const folder = publicFolder('server');
  // The shell becomes nobody's server, and keeps a child of root's, which ends with it.
  const shell = ['sh', '-c', 'tail -f -s 0.05 --pid=$$ /dev/null & exec "$@"', '-'];
  await whileRunning([...shell, ...asNobody, join(folder, 'server'), 'steady'], ({ programPid }) => {
    const profile = recordRunning(programPid, { seconds: 0.2, command: [...asNobody, join(folder, 'bin/pinspect')] });
    profile.assertCalledThrough('main', 'serve');
    assert.match(profile.info().notes.join(),
      new RegExp(`descendant was not sampled, process ${childrenOf(programPid)[0]} .*another user's`));
  });
});

test('several processes, as pgrep lists them', needsPerf, async () => {
  await whileRunning(steady, (first) => whileRunning(steady, (second) => {
    const pids = [first.programPid, second.programPid];
    const profile = recordRunning(['-p', `${pids[0]}\n${pids[1]}\n`, '-p', `${pids[0]}`]);
    assert.deepEqual(pidsIn(profile), new Set(pids));
  }));
});

for (const signal of ['SIGINT', 'SIGTERM']) {
  test(`${signal} ends the recording cleanly, and not the program`, needsPerf, async () => {
    await whileRunning(steady, async ({ programPid }) => {
      const { profile, recorder, ended } = await startRecording(programPid);
      recorder.kill(signal);
      assert.deepEqual(await ended, [0, null]);
      assert.equal(profile.info().complete, true);
    });
  });
}

test('the recording ends with the process', needsPerf, async () => {
  let recording;
  await whileRunning(steady, async ({ programPid }) => (recording = await startRecording(programPid)));
  assert.deepEqual(await recording.ended, [0, null]);
  assert.equal(recording.profile.info().complete, true);
});

test('samples that found the rings full are counted, though none came after them', needsPerf, async () => {
  // More samples than the rings of all CPUs hold together.
  const running = await startUntilReady(['sh', '-c', '"$@"; exec "$0" 1200', program('spin'), ...steady]);
  const { profile, recorder, ended } = await startRecording(running.child.pid);
  recorder.kill('SIGSTOP');
  await running.finish();
  recorder.kill('SIGCONT');
  await ended;
  const { lost } = profile.info().events[0];
  assert.ok(lost > 0 && lost + profile.total('spin') > 900, `${lost} are lost${profile.describe()}`);
});

for (const fate of ['deleted', 'replaced']) {
  test(`a binary that was ${fate} keeps its names`, needsPerf, async () => {
    const copy = join(newFolder(), 'server');
    fs.copyFileSync(steady[0], copy);
    await whileRunning([copy, 'steady'], ({ programPid }) => {
      fs.rmSync(copy);
      if (fate === 'replaced') fs.copyFileSync(program('turns'), copy);
      recordRunning(programPid).assertCalledThrough('main', 'run_steady', 'serve');
    });
  });
}

test("another user's JVM, whose JDK was removed: for root and for that user", asRootWithPerf, async () => {
  const folder = publicFolder('classes');
  const jdk = stripped(jdks[0]);
  fs.chmodSync(join(jdk.home, '..'), 0o755);
  const command = [...asNobody, jdk.java, '-XX:-UsePerfData', '-cp', join(folder, 'classes'), 'Server'];
  await whileRunning(command, ({ programPid }) => {
    for (const file of ['bin/java', 'lib/server/libjvm.so']) fs.rmSync(join(jdk.home, file));
    for (const recorder of [[pinspect], [...asNobody, join(folder, 'bin/pinspect')]]) {
      recordRunning(programPid, { command: recorder })
        .assertCalledThrough('start_thread', 'java.lang.Thread.run', 'Server.serve');
    }
  });
});

// The script's files are at paths that exist only inside, or hold something else outside.
for (const [kind, user, flags] of [['PID and mount', [], '-pfm'], ['user', asNobody, '-Urpfm']]) {
  const contained = (folder, script) => [
    ...user, 'unshare', flags, '--mount-proc', 'sh', '-ec',
    `mount -t tmpfs none /mnt; cd ${folder}; ${script}`,
  ];

  test(`a native program in another ${kind} namespace`, asRootWithPerf, async () => {
    const script = 'cp server /mnt; exec /mnt/server steady';
    await whileRunning(contained(publicFolder('server'), script), ({ child, programPid }) => {
      assert.equal(programPid, 1);
      recordRunning(childrenOf(child.pid)[0]).assertCalledThrough('main', 'run_steady', 'serve');
    });
  });

  test(`a JVM in another ${kind} namespace`, asRootWithPerf, async () => {
    const script = `mkdir /mnt/jdk; mount --rbind ${jdks[0].home} /mnt/jdk; ` +
      'exec /mnt/jdk/bin/java -XX:-UsePerfData -cp classes Server';
    await whileRunning(contained(publicFolder('classes'), script), ({ child }) => {
      const profile = recordRunning(childrenOf(child.pid)[0],
        { options: ['-e', 'cpu,wall'] });
      profile.assertCalledThrough('thread_native_entry', 'java.lang.Thread.run', 'Server.serve');
      assert.match(profile.read('export', '-f', 'collapsed', '-e', 'wall'), /JavaMain;.*Server\.awaitEnd/);
    });
  });
}

test('a pid that cannot be recorded is refused by its cause, and the old file stays', asRootWithPerf, async () => {
  const folder = publicFolder();
  const file = join(folder, 'old.data');
  fs.writeFileSync(file, 'old', { mode: 0o666 });
  function assertRefused(pid, cause, command = [pinspect]) {
    const { status, stderr } = run([...command, 'record', '-o', file, '-d', '1s', '-p', `${pid}`]);
    assert.equal(status, 1, stderr);
    assert.match(messages(stderr).join('\n'), new RegExp(`^pinspect: cannot record process ${pid}: ${cause}.*$`));
    assert.equal(fs.readFileSync(file, 'utf8'), 'old');
  }
  assertRefused(2 ** 31 - 1, 'there is no such process');
  await whileRunning(steady, ({ programPid }) => {
    assertRefused(fs.readdirSync(`/proc/${programPid}/task`).find((tid) => tid !== `${programPid}`),
      `it is a thread of process ${programPid}`);
    assertRefused(programPid, "it is another user's", [...asNobody, join(folder, 'bin/pinspect')]);
    assertRefused(programPid, 'it is not a JVM.*perf_event_open is refused', [program('without_perf'), pinspect]);
  });
  await whileRunning(['sh', '-c', 'sleep 0.1 & echo ready $!; exec cat'], async ({ programPid }) => {
    await until(() => stateOf(programPid) === 'Z', 'it has ended');
    assertRefused(programPid, 'it has ended');
  });
});

test('wrong targets are usage errors', () => {
  for (const [args, cause] of [
    [['-p', 'java'], /'java' is not a process id/],
    [['-p', '0'], /'0' is not a process id/],
    [['-p', '-1'], /'-1' is not a process id/],
    [['-p', ''], /'' is not a process id/],
    [['-p', '99999999999'], /not a process id/],
    [['-p', '2147483647', '--', 'true'], /only one of/],
    [['-p', '2147483647', '--cgroup', 'none'], /only one of/],
    [['-p', '2147483647', '--engine', 'perf'], /perf engine cannot be used with -p/],
    [['--cgroup', 'none', '--engine', 'timer'], /timer engine cannot be used with -a/],
  ]) {
    const { status, stderr } = run([pinspect, 'record', ...args]);
    assert.equal(status, 2, args.join(' '));
    assert.match(stderr, cause);
  }
});
