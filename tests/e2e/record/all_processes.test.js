// `record -a`, always narrowed to a cgroup or a PID namespace of the test's own.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { jdks, needsKernel, pinspect, program, run, succeed } from '../support/harness.js';
import { allIn, assertNear, Profile, truthOf } from '../support/profile.js';
import {
  asNobody, needsCgroup, needsRoot, publicFolder, recordRunning, until, whileRunning, withCgroup,
} from '../support/running.js';

const options = { ...needsKernel, ...needsCgroup, ...needsRoot };
const pidsIn = (profile) => new Set(profile.records('sample').map(({ pid }) => pid));

test('all in the scope is recorded, old and new, and nothing else', options, () =>
  withCgroup(({ folder, enter }) => whileRunning([program('server'), 'steady'], (outsider) =>
    whileRunning([...enter, jdks[0].java, '-cp', program('classes'), 'Server'], async () => {
      const profile = new Profile({ options: ['-e', 'cpu,wall,sched'] });
      const recorder = spawn(pinspect, ['record', ...profile.options, '-a'],
        { stdio: 'ignore', env: { ...process.env, PINSPECT_SCOPE: folder } });
      const ended = once(recorder, 'exit');
      await until(() => existsSync(profile.file) && statSync(profile.file).size > 0, 'it records');
      const short = succeed([...enter, 'sh', '-c', `for i in $(seq 10); do ${program('spin')} 20; done`]);
      succeed([...enter, jdks.at(-1).java, '-cp', program('classes'), 'CpuSplit', '0.5']);
      recorder.kill('SIGINT');
      assert.deepEqual(await ended, [0, null]);

      profile.assertCalledThrough('java.lang.Thread.run', 'Server.serve');
      profile.assertCalledThrough('JavaMain', 'CpuSplit.main');
      profile.assertCalledThrough('_start', 'main', 'spin');
      profile.assertTimes(allIn('spin', truthOf(short.stdout)));
      assert.match(profile.read('export', '-f', 'collapsed', '-e', 'wall'), /Server\.main;Server\.awaitEnd/);
      assert.ok(!pidsIn(profile).has(outsider.programPid));
      const info = profile.info();
      assertNear(info.sampled_cpu_ns / info.kernel_cpu_ns, 1, 0.25, 'sampled over counted time');
    }))));

test("a user gets that user's processes, and is told so", options, () =>
  withCgroup(async ({ name, enter }) => {
    const folder = publicFolder('server');
    const server = [join(folder, 'server'), 'steady'];
    await whileRunning([...enter, ...server], () =>
      whileRunning([...enter, ...asNobody, ...server], async (own) => {
        // It is no child of a process that is watched.
        const late = spawn('sh', ['-c', 'sleep 0.3; exec "$@"', '-', ...enter, ...asNobody, ...server]);
        const profile = recordRunning(['--cgroup', name],
          { seconds: 2, command: [...asNobody, join(folder, 'bin/pinspect')] });
        late.stdin.end();
        await once(late, 'exit');
        assert.deepEqual(pidsIn(profile), new Set([own.programPid, late.pid]));
        profile.assertCalledThrough('main', 'run_steady', 'serve');
        assert.match(profile.read('report'), /only this user's processes/);
      }));
  }));

test('--cgroup can only narrow the scope, and must exist', options, () =>
  withCgroup((one) => withCgroup((other) => {
    const record = (cgroup, scope) => run([pinspect, 'record', '-d', '10ms', '--cgroup', cgroup],
      { env: { ...process.env, PINSPECT_SCOPE: scope } });
    const recorded = () => JSON.parse(succeed([pinspect, 'info', '--json']).stdout).command;
    const inner = join(one.folder, 'inner');

    assert.match(record(other.folder, one.folder).stderr, /lies outside PINSPECT_SCOPE/);
    for (const missing of [`${one.name}/none`, dirname(pinspect), ''])
      assert.match(record(missing, one.folder).stderr, /there is no cgroup/);
    assert.match(record(one.folder, `${one.name}/none`).stderr, /PINSPECT_SCOPE: there is no cgroup/);
    for (const [cgroup, scope] of [[inner, one.name], [`${one.folder}/`, inner]]) {
      assert.equal(record(cgroup, scope).status, 0);
      assert.equal(recorded(), `all processes in ${inner}`);
    }
  })));

test('in a PID namespace, the report says what the count of CPU time lacks', options, () => {
  const profile = recordRunning(['-a'],
    { seconds: 0.2, command: ['unshare', '--pid', '--fork', '--mount-proc', pinspect] });
  assert.match(profile.info().notes.join(), /PID namespace.*gap can be negative/);
});
