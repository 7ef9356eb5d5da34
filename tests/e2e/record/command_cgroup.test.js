// The cgroup that a command runs in: its short threads get their share, and nothing else changes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { needs, needsKernel, program, run, startUntilReady, succeed } from '../support/harness.js';
import { allIn, assertNear, isWhole, Profile, truthOf } from '../support/profile.js';
import { needsCgroup, until, withCgroup } from '../support/running.js';

const hasV1 = /perf_event/.test(readFileSync('/proc/self/cgroup', 'utf8'));
const permitted = { ...needsKernel, ...needsCgroup, ...needs(!hasV1, 'perf_event is on cgroup v1') };

const cgroupOf = (pid) => /^0::(.*)/m.exec(readFileSync(`/proc/${pid}/cgroup`, 'utf8'))[1];
const cgroupsIn = (folder) =>
  readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory()).map(({ name }) => name);

/** Gives the body a cgroup, a script that knows its own cgroup's folder as $own, and checks that none is left. */
function testInCgroup(title, body) {
  test(title, permitted, () => withCgroup(async ({ folder, name, enter }) => {
    const mount = folder.slice(0, -name.length);
    const script = (text, ...args) =>
      ['sh', '-ec', `own=${mount}$(sed -n 's/^0:://p' /proc/self/cgroup); ${text}`, ...args];
    const recordIn = (command, profile = new Profile()) => {
      const output = succeed([...enter, ...profile.recording(command)]);
      return Object.assign(profile, output, { truth: truthOf(output.stdout) });
    };
    await body({ enter, script, recordIn, home: join(name, 'inner'), folder: join(folder, 'inner') });
    assert.deepEqual(cgroupsIn(join(folder, 'inner')), []);
  }));
}

testInCgroup('threads of 0.4 ms have their share within 4 points', ({ recordIn }) => {
  const profile = recordIn([program('short_lives'), 'threads']);
  const [[, brief], [, lasting]] = profile.truth;
  assertNear(profile.total('brief') / (profile.total('brief') + profile.total('lasting')),
    brief / (brief + lasting), 0.04, 'share of the short threads');
  profile.assertCalledThrough('start_thread', 'brief');
  // That is the kernel's work for a thread that has yet to run its first instruction.
  assert.deepEqual(profile.stacks('ret_from_fork').filter((stack) => !isWhole(stack)), []);
});

testInCgroup('a server that forks for each request has its time', ({ recordIn }) => {
  const profile = recordIn([program('short_lives'), 'server']);
  profile.assertTimes(profile.truth);
  profile.assertCalledThrough('_start', 'server', 'brief');
});

testInCgroup('a neighbour in our cgroup is not sampled, nor are we', ({ enter }) => {
  const profile = new Profile();
  succeed([...enter, 'sh', '-c', '"$0" 200 & "$@"; wait', program('spin_static'),
    ...profile.recording([program('spin'), '200'])]);
  assert.deepEqual(profile.records('process').map(({ name }) => name), ['spin']);
});

testInCgroup('a command that cannot start leaves no cgroup', ({ enter }) => {
  assert.equal(run([...enter, ...new Profile().recording(['/nonexistent'])]).status, 127);
});

testInCgroup('a daemon and the cgroups that the command made do not keep ours', ({ script, recordIn, home }) => {
  const { stdout } = recordIn(script(`mkdir -p $own/a/b $own/c; sleep 60 >&- 2>&- &
    echo $! >$own/a/b/cgroup.procs; echo $!`));
  try {
    assert.equal(cgroupOf(Number(stdout)), home);
  } finally {
    process.kill(Number(stdout));
  }
});

testInCgroup('a command that outlives -d goes back', async ({ enter, home }) => {
  const profile = new Profile({ options: ['-d', '100ms'] });
  const { programPid, finish } = await startUntilReady(
    [...enter, ...profile.recording(['sh', '-c', 'echo ready $$; cat'])]);
  await until(() => cgroupOf(programPid) === home, 'it is back');
  assert.equal((await finish()).status, 0);
});

testInCgroup('a command that outlives -d keeps the cgroups that it made', async ({ enter, script }) => {
  const profile = new Profile({ options: ['-d', '1s'] });
  const { child, finish } = await startUntilReady(
    [...enter, ...profile.recording(script('mkdir $own/a; echo ready $$; cat; rmdir $own/a'))]);
  await once(child.stderr, 'data');
  assert.equal((await finish()).status, 0);
});

testInCgroup('after kill -9 of the recorder the command goes back', async ({ enter, home, folder }) => {
  const { child, programPid, finish } = await startUntilReady(
    [...enter, ...new Profile().recording(['sh', '-c', 'echo ready $$; cat; echo done'])]);
  assert.equal(dirname(cgroupOf(programPid)), home);
  child.kill('SIGKILL');
  await until(() => cgroupsIn(folder).length === 0, 'the cgroup is gone');
  assert.equal(cgroupOf(programPid), home);
  assert.match((await finish()).stdout, /^done$/m);
});

testInCgroup('the next recorder removes the cgroup of one that was killed with its witness',
  async ({ enter, recordIn, folder }) => {
    const { child, finish } = await startUntilReady(
      [...enter, ...new Profile().recording(['sh', '-c', 'echo ready $$; cat'])], { detached: true });
    process.kill(-child.pid, 'SIGKILL');
    await finish();
    await until(() => readFileSync(join(folder, 'cgroup.events'), 'utf8').includes('populated 0'), 'all are gone');
    recordIn(['true']);
  });

for (const [how, text] of [
  ['the command', 'echo $$ >"$1/cgroup.procs"; exec "$0" 600'],
  ['each of many short children', `for i in $(seq 30); do sh -c 'echo $$ >"$1/cgroup.procs"; exec "$0" 20' "$0" "$1"; done`],
]) {
  testInCgroup(`it is still sampled if ${how} moves to another cgroup`, async ({ script, recordIn, folder }) => {
    const other = join(folder, 'other');
    mkdirSync(other);
    try {
      const profile = recordIn(script(text, program('spin'), other));
      profile.assertTimes(allIn('spin', profile.truth));
      profile.assertCalledThrough('_start', 'main', 'spin');
    } finally {
      rmdirSync(other);
    }
  });
}

testInCgroup('a pinspect under a pinspect has the same samples', ({ recordIn }) => {
  const inner = new Profile();
  const outer = recordIn(inner.recording([program('spin'), '200']));
  for (const profile of [inner, outer]) profile.assertTimes(outer.truth);
});
