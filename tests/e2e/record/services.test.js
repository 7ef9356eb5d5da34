// The systemd units. They are never started: each one's command runs with what the unit would give it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { inProject, java, jdks, needsKernel, newFolder, pinspect, run } from '../support/harness.js';
import { Profile } from '../support/profile.js';
import {
  asNobody, needsCgroup, needsRoot, publicFolder, until, whileRunning, withCgroup,
} from '../support/running.js';

const units = inProject('packaging/systemd');
const setting = (unit, key) =>
  new RegExp(`^${key}="?(.*?)"?$`, 'm').exec(fs.readFileSync(join(units, unit), 'utf8'))?.[1];

/** Starts ExecStart as another user with the unit's capabilities, and with `state` for its folder. */
function start(unit, state, variables) {
  const capabilities = `-all${(setting(unit, 'AmbientCapabilities') ?? '').toLowerCase().replace(/ ?cap_/g, ',+')}`;
  const [, ...words] = [...asNobody, `--inh-caps=${capabilities}`, `--ambient-caps=${capabilities}`,
    'sh', '-c', `exec ${setting(unit, 'ExecStart').replace('/var/lib/pinspect', state)}`];
  const home = publicFolder();
  const env = { PATH: `${home}/bin:/usr/bin:/bin`, PINSPECT_DIR: join(home, 'runtime'), ...variables };
  const child = spawn('setpriv', words, { env });
  let stderr = '';
  child.stderr.on('data', (text) => (stderr += text));
  return { child, ended: once(child, 'close').then(([status]) => ({ status, stderr })) };
}

test('systemd finds no fault in the units', () => {
  const folder = newFolder();
  // It looks for the command only where the system's are.
  for (const unit of fs.readdirSync(units)) {
    fs.writeFileSync(join(folder, unit),
      fs.readFileSync(join(units, unit), 'utf8').replace('ExecStart=pinspect', `ExecStart="${pinspect}"`));
  }
  const { status, stderr } = run(['systemd-analyze', 'verify', '--man=no', '--recursive-errors=no',
    ...fs.readdirSync(units).map((unit) => join(folder, unit))]);
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
});

test('pinspect-record gets whole stacks of root\'s JVM, and SIGTERM finishes its file',
  { ...needsKernel, ...needsCgroup, ...needsRoot }, () =>
    withCgroup(({ folder, enter }) => whileRunning([...enter, ...java(jdks[0], 'Server')], async () => {
      const unit = 'pinspect-record.service';
      const state = join(publicFolder(), 'state');
      const OPTIONS = setting(unit, 'Environment').replace('OPTIONS=', '');
      const { child, ended } = start(unit, state, { OPTIONS, PINSPECT_SCOPE: folder });
      const stacks = () => run([pinspect, 'export', '-f', 'collapsed', state]).stdout;
      try {
        await until(() => child.exitCode !== null || /^[^[].*Thread\.run;.*Server\.serve/m.test(stacks()), 'it has Java frames');
      } finally {
        child.kill('SIGTERM');
      }
      const { status, stderr } = await ended;
      assert.equal(status, 0, stderr);

      const profile = Object.assign(new Profile(), { file: state });
      assert.equal(profile.info().complete, true);
      assert.doesNotMatch(profile.read('report'), /only this user|user mode only|may not be read/);
    })));

test('pinspect-push turns to the server in URL, as the user in its settings', needsRoot, async (t) => {
  const server = createServer().listen(0, '127.0.0.1');
  t.after(() => server.close());
  await once(server, 'listening');
  const state = publicFolder();
  fs.copyFileSync(inProject('tests/fixtures/version1.data'), join(state, 'old.data'));
  const { child, ended } = start('pinspect-push.service', state,
    { URL: `http://127.0.0.1:${server.address().port}`, OPTIONS: '--label service=shop', PINSPECT_USER: 'writer' });
  const [request] = await Promise.race([once(server, 'request'), ended.then(() => [])]);
  child.kill('SIGTERM');
  const { stderr } = await ended;
  assert.equal(request?.headers.authorization, `Basic ${btoa('writer:')}`, stderr);
});
