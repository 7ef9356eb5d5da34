// `record -p` without perf_event: the sampler is loaded through HotSpot's attach protocol.
// whileRunning() fails if the JVM dies or prints anything, such as its threads.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  allJdks, java, jdks, messages, needs, newFolder, pinspect, program, run, scratch,
  startUntilReady, succeed,
} from '../support/harness.js';
import { isWhole, Profile } from '../support/profile.js';
import {
  assertDetaches, attach, attaching, holdings, inProc, resident, startRecorder, steady, threadNames,
  timersOf, until, untilSampling, untilWorked, whileRunning,
} from '../support/resident.js';

const [jdk, newest] = [jdks[0], jdks.at(-1)];
const spinning = ['start_thread', 'Resident.main', 'Work.compute'];
const embedded = (...flags) => [program('embeds_jvm'), join(jdk.home, 'lib/server/libjvm.so'), ...flags];

function assertRefusal({ status, stderr }, cause) {
  assert.equal(status, 1, stderr);
  assert.equal(messages(stderr).length, 1, stderr);
  assert.match(stderr, cause);
}

function assertRefused(pid, cause, prefix = []) {
  const profile = new Profile();
  assertRefusal(run([...prefix, ...attaching(profile, pid, '-d', '10ms')]), cause);
  assert.ok(!existsSync(profile.file));
}

for (const each of allJdks) {
  test(`stacks are whole, and recordings leave nothing behind [${each.name}]`, () =>
    whileRunning(resident(each, 'spin', steady), async (pid) => {
      const before = holdings(pid);
      const profile = attach(pid, 'Work.compute');
      profile.assertCalledThrough(...spinning);
      const { engine, notes } = profile.info();
      assert.equal(engine, 'timer');
      assert.match(notes.join('\n'), /timer engine was used[^]*\(java\): .* without DebugNonSafepoints/);
      await assertDetaches(pid);

      // The JVM keeps its listener and that one's socket, and the library.
      const after = holdings(pid);
      assert.deepEqual(after, {
        threads: [...before.threads, 'Attach Listener'].sort(),
        descriptors: [...before.descriptors, 'socket'].sort(), signals: before.signals, copies: 1,
      });
      assert.ok(!existsSync(`/tmp/.attach_pid${pid}`));

      attach(pid, 'Work.compute', { engine: 'timer', ms: 20 });
      await assertDetaches(pid);
      assert.deepEqual(holdings(pid), after);
    }));
}

test('new threads are sampled, to the top of a deep stack, and their timers go with them', () =>
  whileRunning(resident(jdk, 'threads'), async (pid) => {
    const { profile, recorder, ended } = startRecorder(pid);
    await untilSampling(pid);
    const workers = new Set();
    await until('12 more threads have had a timer', () => {
      for (const [tid] of inProc(pid, 'timers').matchAll(/tid\.\d+/g)) workers.add(tid);
      return workers.size > threadNames(pid).length + 12;
    });
    assert.ok(timersOf(pid) <= threadNames(pid).length + 3);
    recorder.kill('SIGINT');
    assert.deepEqual(await ended, [0, null]);

    profile.assertCalledThrough('start_thread', 'java.lang.Thread.run', 'Work.compute');
    for (const { names } of profile.stacks('Work.compute').filter(isWhole))
      assert.equal(names.filter((name) => name === 'Resident.descend').length, 5000);
    assert.ok(new Set(profile.records('sample').map(({ tid }) => tid)).size >= 6);
  }));

for (const each of allJdks.filter(({ version }) => version >= 21)) {
  test(`a virtual thread has its callers in the heap [${each.name}]`, () =>
    whileRunning(resident(each, 'run VirtualThreads 200'), (pid) => {
      attach(pid, 'VirtualThreads.heavy', { ms: 150 }).assertCalledThrough(
        'start_thread', 'VirtualThreads.request', 'VirtualThreads.heavy');
    }, /^ready \d+\n(truth .*\n)*done\n$/));
}

test('no sleep, accept or poll is cut short, and the program gets its own signals', () =>
  whileRunning(embedded(), async (pid) => {
    attach(pid, 'keep_busy', { interval: 0.1, ms: 100 })
      .assertCalledThrough('_start', 'main', 'keep_busy');
    await assertDetaches(pid);
  }));

test('sampling ends, with a note, when the program takes the signal that was chosen', () =>
  whileRunning(embedded(), async (pid) => {
    const { profile, recorder, ended } = startRecorder(pid, '--signal', 'SIGURG');
    await untilSampling(pid);
    process.kill(pid, 'SIGUSR1');
    await assertDetaches(pid);
    recorder.kill('SIGINT');
    await ended;
    assert.match(profile.info().notes.join('\n'), /set a handler for our signal/);
    assertRefusal(run(attaching(new Profile(), pid, '-d', '10ms', '--signal', 'SIGURG')),
      /has taken it over; choose another with --signal/);
    attach(pid, 'keep_busy', { options: ['--signal', 'SIGPROF'], ms: 20 });
  }));

test('one recorder at a time; when it is killed, all is undone', () =>
  whileRunning(resident(jdk, 'spin', steady), async (pid) => {
    const { recorder, ended } = startRecorder(pid);
    await untilSampling(pid);
    recorder.kill('SIGSTOP');
    try {
      assertRefused(pid, /another pinspect is recording it/);
      assert.notEqual(timersOf(pid), 0);
    } finally {
      recorder.kill('SIGKILL');
    }
    await ended;
    await assertDetaches(pid);
    attach(pid, 'Work.compute').assertCalledThrough(...spinning);
  }));

test('the duration counts from when the JVM has answered', () =>
  whileRunning(resident(jdk, 'spin'), async (pid) => {
    // As if another tool were asking it to listen, which takes its time.
    writeFileSync(`/tmp/.attach_pid${pid}`, '');
    const { profile, ended } = startRecorder(pid, '-d', '400ms');
    await sleep(500);
    process.kill(pid, 'SIGQUIT');
    const status = await ended;
    rmSync(`/tmp/.attach_pid${pid}`);
    assert.deepEqual(status, [0, null]);
    assert.ok(profile.total('Work.compute') > 0);
  }));

test('the recording ends with the JVM, and has its names', async () => {
  let recording;
  await whileRunning(resident(jdk, 'spin'), async (pid) => {
    recording = startRecorder(pid);
    await untilSampling(pid);
    await untilWorked(pid, 100);
  });
  assert.deepEqual(await recording.ended, [0, null]);
  assert.ok(recording.profile.info().complete);
  recording.profile.assertCalledThrough(...spinning);
});

test('a JVM that does not expect an agent warns once; one that forbids it says so', async () => {
  const { programPid, finish } = await startUntilReady(java(newest, 'Resident', 'idle'));
  const results = [1, 2].map(() => run(attaching(new Profile(), programPid, '-d', '10ms')).status);
  const { stderr } = await finish();
  assert.deepEqual(results, [0, 0]);
  assert.equal(stderr.match(/agent has been loaded/g)?.length ?? 0, newest.version >= 21 ? 1 : 0);

  await whileRunning(resident(newest, 'idle', ['-XX:-EnableDynamicAgentLoading']),
    (pid) => assertRefused(pid, /did not load .*-XX:\+EnableDynamicAgentLoading/));
});

// What must be refused without a SIGQUIT.

test('a pid that is missing, or not a JVM', async () => {
  assertRefused(Number(readFileSync('/proc/sys/kernel/pid_max', 'utf8')), /no such process/);
  await whileRunning(['sh', '-c', 'echo ready $$; cat; echo done'],
    (pid) => assertRefused(pid, /not a JVM/));
});

test('a JVM that is still starting', async () => {
  const pause = join(newFolder(), 'paused');
  const [file, ...args] = resident(jdk, 'idle',
    ['-XX:+UnlockDiagnosticVMOptions', '-XX:+PauseAtStartup', `-XX:PauseAtStartupFile=${pause}`]);
  const child = spawn(file, args);
  const [ended, output] = [once(child, 'close'), child.stdout.toArray()];
  try {
    await until('it pauses', () => existsSync(pause));
    assertRefused(child.pid, /still starting/);
  } finally {
    rmSync(pause);
    child.stdin.end();
  }
  assert.deepEqual(await ended, [0, null]);
  assert.match((await output).join(''), /^ready \d+\ndone\n$/);
});

test('a JVM that is stopped', () => whileRunning(resident(jdk, 'idle'), async (pid) => {
  process.kill(pid, 'SIGSTOP');
  try {
    await until('it has stopped', () => /^State:\tT/m.test(inProc(pid, 'status')));
    assertRefused(pid, /it is stopped/);
  } finally {
    process.kill(pid, 'SIGCONT');
  }
}));

const [disable, noCounters] = ['-XX:+DisableAttachMechanism', '-XX:-UsePerfData'];
const disabled = /runs with -XX:\+DisableAttachMechanism/;
const blind = [program('without_reading')];

test('a JVM that has attaching disabled, however that shows', async () => {
  const file = join(newFolder(), 'options');
  writeFileSync(file, disable);
  for (const each of [allJdks[0], newest]) {
    await whileRunning(resident(each, 'idle', [disable, noCounters]), (pid) => {
      assertRefused(pid, disabled);
      assertRefused(pid, disabled, blind);
    });
  }
  await whileRunning(resident(jdk, 'idle', [`@${file}`]), (pid) => assertRefused(pid, disabled, blind));
  await whileRunning(resident(jdk, 'idle', [`@${file}`, noCounters]), (pid) => {
    assertRefused(pid, disabled);
    assertRefused(pid, /no telling whether it permits attaching/, blind);
  });
});

test('without hsperfdata, or with -Xrs, or with nameless threads, a JVM is reached', async () => {
  for (const [command, prefix] of [
    [resident(allJdks[0], 'idle', [noCounters]), []], [resident(jdk, 'idle', [noCounters]), blind],
    [resident(jdk, 'idle', ['-Xrs']), []], [resident(allJdks[0], 'nameless'), []],
  ])
    await whileRunning(command, (pid) => succeed([...prefix, ...attaching(new Profile(), pid, '-d', '1ms')]));
});

test('a JVM whose socket was removed', async () => {
  const listening = ['-XX:+StartAttachListener'];
  for (const [command, cause] of [
    [resident(allJdks[0], 'idle', listening), /socket .* has been removed/],
    [resident(allJdks[0], 'nameless', listening), /socket .* has been removed/],
    [resident(jdk, 'idle', ['-Xrs']), /leaves SIGQUIT alone/],
  ]) {
    await whileRunning(command, async (pid) => {
      await until('it listens', () => existsSync(`/tmp/.java_pid${pid}`));
      rmSync(`/tmp/.java_pid${pid}`);
      assertRefused(pid, cause);
      assert.ok(!existsSync(`/tmp/.attach_pid${pid}`));
    });
  }
});

test('a JVM that `pinspect record` started', async () => {
  const { programPid, finish } = await startUntilReady(
    new Profile({ engine: 'timer' }).recording(resident(jdk, 'idle')));
  const refusal = run(attaching(new Profile(), programPid, '-d', '10ms'));
  assert.equal((await finish()).status, 0);
  assertRefusal(refusal, /was started by `pinspect record`/);
});

// Containers and other users.

const unshare = ['unshare', '--user', '--map-root-user', '--pid', '--mount', '--fork', '--mount-proc'];
const needsNamespaces = needs(run([...unshare, 'true']).status === 0, 'namespaces are refused');

/** Gives the body our pid of a JVM that is process 1, has its own /tmp and sees no library of ours. */
function inContainer(tmpOptions, body) {
  const script = `cd "$1" && mount -t tmpfs none "$2" && mount -t tmpfs none /var/tmp &&
    mount -t tmpfs -o ${tmpOptions} none /tmp && cp Resident*.class Work.class /var/tmp &&
    cd /var/tmp && exec "$3" Resident spin`;
  const command = [...unshare, 'sh', '-c', script, 'sh', program('classes'),
    join(pinspect, '../../lib'), jdk.java];
  return whileRunning(command, (inner, child) => {
    assert.equal(inner, 1);
    return body(Number(inProc(child.pid, `task/${child.pid}/children`)));
  });
}

for (const options of ['exec', 'noexec']) {
  test(`a container gets one copy of the library, and keeps no file: /tmp ${options}`,
    needsNamespaces, () => inContainer(options, async (pid) => {
      attach(pid, 'Work.compute', { ms: 20 });
      const profile = attach(pid, 'Work.compute');
      profile.assertCalledThrough(...spinning);
      // Threads have the ids that we know them by.
      const threads = profile.records('thread').filter(({ name }) => ['java', 'main'].includes(name));
      assert.ok(threads.length > 0 && threads.every(({ tid }) => existsSync(`/proc/${pid}/task/${tid}`)));
      await assertDetaches(pid);
      assert.equal(holdings(pid).copies, 1);
      const files = ['tmp', 'var/tmp'].flatMap((folder) => readdirSync(`/proc/${pid}/root/${folder}`));
      assert.deepEqual(files.filter((name) => /pinspect|attach/.test(name)), []);
    }));
}

test('links in a container\'s /tmp are not followed', needsNamespaces, () => inContainer('exec', (pid) => {
  const outside = join(newFolder(), 'outside');
  const tmp = `/proc/${pid}/root/tmp`;
  symlinkSync(outside, `${tmp}/.java_pid1`);
  assertRefused(pid, /\.java_pid1 is not a socket of its user/);
  rmSync(`${tmp}/.java_pid1`);
  symlinkSync(outside, `${tmp}/.attach_pid1`);
  assertRefused(pid, /has not answered an earlier request.*\.attach_pid1/);
  assert.ok(!existsSync(outside));
}));

test('a JVM under a seccomp filter that we do not have is refused, unless it is trusted', async () => {
  await whileRunning([program('killed_for'), 'bind', ...resident(jdk, 'idle')],
    (pid) => assertRefused(pid, /seccomp filter that we cannot inspect.*PINSPECT_TRUST_SECCOMP=1/));
  await whileRunning([program('killed_for'), 'reboot', ...resident(jdk, 'idle')], (pid) =>
    succeed(['env', 'PINSPECT_TRUST_SECCOMP=1', ...attaching(new Profile(), pid, '-d', '1ms')]));
});

test('inside a container, its seccomp filter is tried before the JVM meets it', needsNamespaces, () => {
  const script = `mkfifo in out; pinspect=$1; shift
    "$@" <in >out & exec 3>in 4<out; read ready pid <&4
    "$pinspect" record --engine timer -p $pid -d 10ms; echo recorder $?
    exec 3>&-; cat <&4; wait $!; echo jvm $?`;
  const inside = (call, ...own) => succeed([...unshare, program('killed_for'), call, 'sh', '-c', script,
    'sh', pinspect, ...own, ...resident(jdk, 'idle', [noCounters])], { cwd: newFolder() });

  assert.equal(inside('reboot').stdout, 'recorder 0\ndone\njvm 0\n');
  for (const [{ stdout, stderr }, cause] of [
    [inside('timer_create'), /filter kills for calling timer_create/],
    [inside('reboot', program('killed_for'), 'timer_create'), /that we cannot inspect/],
  ]) {
    assert.equal(stdout, 'recorder 1\ndone\njvm 0\n');
    assert.match(stderr, cause);
  }
});

const needsRoot = needs(process.getuid() === 0, 'only root can be another user');
const nobody = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];

/** A copy of the command and the classes that any user can run. */
function publicCopy() {
  const folder = newFolder();
  for (const path of [scratch, folder]) chmodSync(path, 0o777);
  cpSync(pinspect, join(folder, 'bin/pinspect'));
  cpSync(join(pinspect, '../../lib/libpinspect.so'), join(folder, 'lib/libpinspect.so'));
  cpSync(program('classes'), join(folder, 'classes'), { recursive: true });
  const record = (pid, file, duration) => [
    join(folder, 'bin/pinspect'), 'record', '--engine', 'timer', '-o', join(folder, file),
    '-p', `${pid}`, '-d', duration,
  ];
  return { folder, record };
}

/** A JDK may lie in root's home, where no other user gets at it. */
function publicJava({ home, java: own }, folder) {
  if (run([...nobody, own, '-fullversion']).status === 0) return own;
  succeed(['cp', '-a', home, join(folder, 'jdk')]);
  return join(folder, 'jdk/bin/java');
}

for (const each of new Set([allJdks[0], jdk])) {
  test(`root reaches another user's JVM, and so does that user [${each.name}]`, needsRoot, () => {
    const { folder, record } = publicCopy();
    const command = [...nobody, publicJava(each, folder), '-cp', join(folder, 'classes'), 'Resident', 'spin'];
    return whileRunning(command, async (pid) => {
      // One of root's with this pid may have left its socket, which this JVM may not replace.
      rmSync(`/tmp/.java_pid${pid}`, { force: true });
      // The JVM may not read the library.
      chmodSync(join(folder, 'lib'), 0o700);
      succeed(record(pid, 'first', '10ms'));
      assert.match(inProc(pid, 'maps'), /\/tmp\/libpinspect-\S+ \(deleted\)/);
      attach(pid, 'Work.compute').assertCalledThrough(...spinning);
      chmodSync(join(folder, 'lib'), 0o755);
      succeed([...nobody, ...record(pid, 'second', '10ms')]);
      await assertDetaches(pid);
    });
  });
}

test('a JVM that is not ours', needsRoot, () => whileRunning(resident(jdk, 'idle'), (pid) => {
  assertRefusal(run([...nobody, ...publicCopy().record(pid, 'refused', '10ms')]), /another user's/);
}));
