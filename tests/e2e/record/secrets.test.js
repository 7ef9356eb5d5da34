// Credentials in commands reach neither a recording nor anything that is made from one.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  inProject, java, jdks, needsKernel, needsPerf, newFolder, pinspect, program, succeed,
} from '../support/harness.js';
import { profile as runJProf } from '../support/jprof.js';
import { Profile, record } from '../support/profile.js';
import { needsCgroup, recordRunning, whileRunning, withCgroup } from '../support/running.js';

const secrets = ['--password', 'hunter2 hunter2', '-Ddb.token=hunter2', 'db://app:hunter2@h/d', '--passes=3'];
const masked = '--password *** -Ddb.token=*** db://app:***@h/d --passes=3';
const loop = (turns) => ['sh', '-c', `i=0; while [ $i -lt ${turns} ]; do i=$((i+1)); done`, 'sh', ...secrets];

const profileOf = (file) => Object.assign(new Profile(), { file });
const commandsOf = (profile) =>
  [...profile.records('session'), ...profile.records('process')].map(({ command }) => command);

/** What a file of one segment holds, unpacked by zstd itself, since our reader would mask it. */
function storedText(file) {
  const bytes = readFileSync(file);
  const pieces = [];
  for (let at = 20; at < bytes.length; at += 20 + bytes.readUInt32LE(at))
    pieces.push(bytes.subarray(at + 20, at + 20 + bytes.readUInt32LE(at + 4)));
  const lastBlock = Buffer.from([1, 0, 0]);
  return succeed(['zstd', '-d'], { input: Buffer.concat([...pieces, lastBlock]) }).stdout;
}

function assertMasked(file) {
  const stored = storedText(file);
  assert.ok(stored.includes(masked));
  assert.ok(!stored.includes('hunter2'));
  const commands = commandsOf(profileOf(file));
  assert.ok(commands.filter((command) => command.endsWith(masked)).length >= 2, commands.join('\n'));
}

function assertFull(profile) {
  const commands = commandsOf(profile);
  assert.ok(commands.length >= 2);
  for (const command of commands) assert.ok(command.endsWith(secrets.join(' ')), command);
}

test('record stores no credential', () => assertMasked(record({}, loop(30000)).file));

test('itrace stores none, unless it is told to', () => {
  const profile = new Profile();
  const trace = (...options) => succeed([pinspect, 'record', '-e', 'itrace', '--engine', 'step', '--limit', '100',
    '-o', profile.file, ...options, ...loop(1)]);
  trace();
  assertMasked(profile.file);
  trace('--full-commands');
  assertFull(profile);
});

test('JProf stores none', () => {
  const { cwd, files } = runJProf(jdks[0], 'calltree,start,record', ['ExactCalls', '3', ...secrets]);
  assertMasked(join(cwd, files().find((name) => name.startsWith('log-trace'))));
});

test('--full-commands keeps and shows everything, and its exports are private', () => {
  const profile = record({ options: ['--full-commands'] }, loop(30000));
  assertFull(profile);
  assert.match(profile.read('report'), /hunter2/);
  const page = join(newFolder(), 'page.html');
  profile.read('export', '-o', page);
  assert.equal(statSync(page).mode & 0o777, 0o600);

  const joined = join(newFolder(), 'joined.data');
  writeFileSync(joined, Buffer.concat([profile.file, inProject('tests/fixtures/secrets.data')].map((file) => readFileSync(file))));
  assert.doesNotMatch(profileOf(joined).read('dump'), /hunter2[a-d]/);
});

test('--full-commands holds for counted calls, and in each file of a rotation', () => {
  assertFull(record({ options: ['--full-commands', '-e', 'calls', '-i', 'cpu=1ms', '-e', 'cpu'] },
    java(jdks[0], 'ExactCalls', '3', ...secrets)));

  const { file } = record({ options: ['--full-commands', '--rotate', '100ms'] }, loop(200000));
  assert.ok(readdirSync(file).length > 1);
  for (const name of readdirSync(file)) assert.match(profileOf(join(file, name)).info().command, /hunter2/);
});

test('a recording of release 0.1.0 is masked wherever it is shown', () => {
  const old = profileOf(inProject('tests/fixtures/secrets.data'));
  assert.match(storedText(old.file), /hunter2a/);
  assert.equal(old.info().complete, true);
  for (const command of commandsOf(old))
    assert.ok(command.endsWith('--password=*** --token *** -H Authorization: Bearer *** postgres://app:***@db/shop --passes=3'));
  for (const args of [['report'], ['info'], ['dump'], ['diff', old.file], ['export', '-f', 'speedscope']])
    assert.doesNotMatch(old.read(...args), /hunter2/, args.join(' '));

  const pprof = join(newFolder(), 'old.pb.gz');
  old.read('export', '-f', 'pprof', '-o', pprof);
  assert.doesNotMatch(succeed(['zcat', pprof]).stdout, /hunter2/);
});

test('-p masks the process that it finds', needsPerf, () =>
  whileRunning(java(jdks[0], '-Ddb.password=hunter2', 'Server'), ({ programPid }) => {
    const profile = recordRunning(programPid, { seconds: 0.2 });
    assert.match(storedText(profile.file), /-Ddb\.password=\*\*\* Server/);
  }));

test('a cgroup gives only each program and its main class or jar', { ...needsKernel, ...needsCgroup }, () => {
  const jar = join(newFolder(), 'app.jar');
  succeed([join(jdks[0].home, 'bin/jar'), 'cfe', jar, 'Server', '-C', program('classes'), '.']);
  const longPath = `${program('classes')}:${'/none:'.repeat(1000)}`;
  return withCgroup(({ name, enter }) =>
    whileRunning([...enter, jdks[0].java, '-Dcustomer=acme', '--add-opens', 'java.base/java.io=ALL-UNNAMED', '-cp', longPath, 'Server'], () =>
      whileRunning([...enter, jdks[0].java, '-jar', '-Xmx64m', jar], () =>
        whileRunning([...enter, program('server'), 'steady'], () => {
          const commands = (...options) => recordRunning(['--cgroup', name, ...options], { seconds: 0.3 })
            .records('process').map(({ command }) => command).sort();
          assert.deepEqual(commands(),
            [`${jdks[0].java} -jar ${jar}`, `${jdks[0].java} Server`, program('server')].sort());
          assert.ok(commands('--full-commands').includes(`${program('server')} steady`));
        }))));
});
