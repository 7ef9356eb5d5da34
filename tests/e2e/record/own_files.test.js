// What we write is private to its owner, and destroys no file of another kind.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inProject, java, jdks, messages, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { agent, env as jprofEnv } from '../support/jprof.js';
import { asNobody, needsRoot, publicFolder } from '../support/running.js';

const NOBODY = 65534;
const sudo = { SUDO_UID: `${NOBODY}`, SUDO_GID: `${NOBODY}` };
const recording = fs.readFileSync(inProject('tests/fixtures/version1.data'));
const ITRACE = ['-e', 'itrace', '--engine', 'step', '--limit', '10'];

/** A new folder with these files, and commands that run there with umask 0. */
function place(files = {}, variables = {}) {
  const cwd = newFolder();
  const at = (name) => join(cwd, name);
  const env = { ...jprofEnv, SUDO_UID: '', PINSPECT_DIR: join(newFolder(), 'runtime'), ...variables };
  const shell = (script, ...args) => run(['sh', '-c', `umask 0; ${script}`, 'sh', ...args], { cwd, env });
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(at(name), content, { mode: 0o644 });
  return {
    at,
    shell,
    record: (...options) => shell('"$@"', pinspect, 'record', ...options, '--', 'echo', 'ran'),
    swtrace: (...args) => shell('"$@"', pinspect, 'swtrace', ...args),
    read: (name) => fs.readFileSync(at(name)),
    list: (name = '.') => fs.readdirSync(at(name)).sort(),
    access(name) {
      const { mode, uid } = fs.statSync(at(name));
      return `${(mode & 0o777).toString(8)} ${uid}`;
    },
    commandOf: (name) => JSON.parse(succeed([pinspect, 'info', '--json', at(name)]).stdout).command,
  };
}

const ok = ({ status, stderr }) => assert.equal(status, 0, stderr);

function assertRefused({ status, stdout, stderr }, pattern) {
  assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
  assert.match(messages(stderr).join('\n'), pattern);
}

for (const [whose, variables, owner, options] of [
  ['ours', {}, process.getuid(), {}], ['the caller\'s under sudo', sudo, NOBODY, needsRoot]]) {
  test(`recordings and their folders are private, and ${whose}`, options, () => {
    const here = place({ empty: '', again: recording, saved: recording, stream: recording }, variables);
    for (const args of [['new'], ['empty'], ['again'], ['traced', ...ITRACE], ['folder/', '--rotate', '1m']])
      ok(here.record('-o', ...args));
    try {
      for (const args of [['init', '-t', 'stream', '-f', 'stream'], ['get', 'saved']]) ok(here.swtrace(...args));
    } finally {
      here.swtrace('free');
    }
    assert.equal(here.access('folder'), `700 ${owner}`);
    for (const name of ['new', 'empty', 'again', 'again.old', 'traced', 'saved', 'stream', `folder/${here.list('folder')[0]}`])
      assert.equal(here.access(name), `600 ${owner}`, name);
  });

  test(`JProf's logs are private, and ${whose}`, options, () => {
    const here = place({}, variables);
    const profile = () => ok(here.shell('"$@"', ...java(jdks[0], agent('calltree,start,nopidx,logpath=logs'), 'ExactCalls', '3')));
    profile();
    assert.equal(here.access('logs'), `700 ${owner}`);
    assert.equal(here.access('logs/log-rt.1'), `600 ${owner}`);
    fs.chmodSync(here.at('logs/log-rt.1'), 0o666);
    profile();
    assert.equal(here.access('logs/log-rt.1'), `600 ${owner}`);
  });
}

test('a folder that is there keeps its mode and owner', () => {
  const here = place({}, sudo);
  fs.chmodSync(here.at('.'), 0o755);
  ok(here.record('-o', '.', '--rotate', '1m'));
  assert.equal(here.access('.'), `755 ${process.getuid()}`);
});

test('a file that is not a recording is refused before the command starts', () => {
  const files = { 'app.jar': 'PK\x03\x04 and so on, for a while', settings: 'PINSPECT_USER=writer\nURL=x\n', short: 'P' };
  const here = place(files);
  fs.symlinkSync('app.jar', here.at('link'));
  for (const name of [...Object.keys(files), 'link'])
    assertRefused(here.record('-o', name), new RegExp(`${name} is not a recording`));
  assertRefused(here.record('-o', 'app.jar', ...ITRACE), /app\.jar is not a recording/);
  try {
    assert.match(here.swtrace('init', '-t', 'stream', '-f', 'app.jar').stderr, /app\.jar is not a recording/);
    ok(here.swtrace('init'));
    assert.match(here.swtrace('get', 'app.jar').stderr, /app\.jar is not a recording/);
  } finally {
    here.swtrace('free');
  }
  for (const [name, content] of Object.entries(files)) {
    assert.equal(here.read(name).toString(), content);
    assert.match(here.access(name), /^6[04][04] /);
  }
  assert.deepEqual(here.list(), ['app.jar', 'link', 'settings', 'short']);
});

test('the previous recording is kept as FILE.old, but only when the command starts', () => {
  const here = place({ file: recording });
  ok(here.record('-o', 'file'));
  assert.deepEqual(here.read('file.old'), recording);

  const second = here.read('file');
  assert.equal(here.shell('"$@"', pinspect, 'record', '-o', 'file', 'env', 'no-such-program').status, 127);
  assert.deepEqual([here.read('file'), here.read('file.old')], [second, recording]);

  ok(here.record('-o', 'file', ...ITRACE));
  assert.deepEqual(here.read('file.old'), second);
  assert.deepEqual(here.list(), ['file', 'file.old']);
});

test('a FILE.old that is not a recording is never replaced', () => {
  const here = place({ file: recording, 'file.old': 'notes', late: recording });
  assertRefused(here.record('-o', 'file'), /file\.old is not a recording/);
  assert.deepEqual([here.read('file'), here.read('file.old').toString()], [recording, 'notes']);

  const { stderr } = here.shell('"$@"', pinspect, 'record', '-o', 'late', 'sh', '-c', 'echo notes >late.old');
  assert.match(stderr, /late\.old is not a recording/);
  assert.deepEqual([here.read('late'), here.read('late.old').toString()], [recording, 'notes\n']);
});

test('links, devices, pipes and standard output are written through', () => {
  const here = place({ target: recording });
  fs.symlinkSync('target', here.at('link'));
  fs.symlinkSync('missing', here.at('dangling'));
  for (const name of ['link', 'dangling', '/dev/null']) ok(here.record('-o', name));
  ok(here.shell(`mkfifo fifo; cat fifo >from-fifo & "$1" record -o fifo true; wait
    "$1" record -o /dev/stdout true >redirected; "$1" record -o /dev/stdout true | cat >piped`, pinspect));
  assert.equal(fs.readlinkSync(here.at('link')), 'target');
  assert.deepEqual(here.read('target.old'), recording);
  assert.deepEqual(['target', 'missing', 'from-fifo', 'redirected', 'piped'].map(here.commandOf),
    ['echo ran', 'echo ran', 'true', 'true', 'true']);
  assert.match(here.access('redirected'), /^600 /);
});

test('root follows no link of another user, and writes into no file of theirs', needsRoot, () => {
  const here = place({ victim: '', planted: '', shared: recording }, sudo);
  fs.symlinkSync('victim', here.at('link'));
  fs.lchownSync(here.at('link'), 12345, 12345);
  assertRefused(here.record('-o', 'link'), /another user's link/);
  assert.equal(here.read('victim').length, 0);

  fs.chownSync(here.at('planted'), 12345, 12345);
  const held = fs.openSync(here.at('planted'));
  ok(here.record('-o', 'planted'));
  assert.equal(fs.fstatSync(held).size, 0);
  fs.closeSync(held);
  assert.equal(here.access('planted'), `600 ${NOBODY}`);

  fs.linkSync(here.at('shared'), here.at('second-name'));
  ok(here.record('-o', 'second-name'));
  assert.equal(fs.statSync(here.at('shared')).uid, 0);
});

test('in a folder that is not writable, an empty file is used and a recording is kept', needsRoot, () => {
  const cwd = publicFolder();
  for (const [name, content] of [['empty', ''], ['full', recording]]) {
    fs.writeFileSync(join(cwd, name), content);
    fs.chownSync(join(cwd, name), NOBODY, NOBODY);
  }
  fs.chmodSync(cwd, 0o755);
  const record = (name) => run([...asNobody, 'bin/pinspect', 'record', '-o', name, 'echo', 'ran'], { cwd });
  ok(record('empty'));
  assert.notEqual(fs.statSync(join(cwd, 'empty')).size, 0);
  assertRefused(record('full'), /cannot keep full as full\.old: its folder is not writable/);
});
