// Exports that are too large, or do not get to their end.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { needs, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { makeRecording } from '../support/made_recording.js';

const small = makeRecording('recurse', 1000, 1000, 2000);

test('deep stacks are refused before anything is written, with the cure', () => {
  const deep = makeRecording('recurse'.repeat(40), 1000, 1000, 10_000);
  for (const args of [['collapsed', deep],
    ...['collapsed', 'speedscope', 'pprof', 'jfr', 'perfetto'].map((format) => [format, '--max-size', '1MB', small])]) {
    const { status, stdout, stderr } = run([pinspect, 'export', '-f', ...args]);
    assert.deepEqual([status, stdout], [1, ''], stderr);
    assert.match(stderr, /would take about \d+ MB, and the limit is (2048|1) MB; .*--max-size/);
  }
  succeed([pinspect, 'export', '-f', 'html', deep]);
  assert.equal(succeed([pinspect, 'export', '-f', 'collapsed', '--max-size', '20MB', small]).stdout.length,
    1000 * (8 * 2499.5 + 2));
  assert.equal(run([pinspect, 'export', '-f', 'html', '--max-size', '1GB', small]).status, 2);
});

function isWritingIn(pid, folder) {
  const target = (fd) => run(['readlink', `/proc/${pid}/fd/${fd}`]).stdout;
  return fs.readdirSync(`/proc/${pid}/fd`).some((fd) => target(fd).startsWith(folder));
}

test('an interrupted export leaves the folder as it was', async () => {
  const long = makeRecording('f', 1000, 1000, 200_000);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGKILL']) {
    const folder = fs.realpathSync(newFolder());
    const output = join(folder, 'out.pb.gz');
    fs.writeFileSync(output, 'old');
    const child = spawn(pinspect, ['export', '-o', output, long]);
    const ended = once(child, 'exit');
    while (!isWritingIn(child.pid, folder)) await sleep(5);
    child.kill(signal);
    assert.equal((await ended)[1], signal);
    assert.deepEqual([fs.readdirSync(folder), fs.readFileSync(output, 'utf8')], [['out.pb.gz'], 'old']);
  }
});

const unshare = ['unshare', '--user', '--map-root-user', '--mount'];
test('nor does a full disk leave a file', needs(run([...unshare, 'true']).status === 0, 'namespaces are refused'), () => {
  const script = `mount -t tmpfs -o size=16k none "$2"; cd "$2"
    "$0" export -o out.txt "$1"; TMPDIR=$2 "$0" view "$1"; ls -A`;
  const { stdout, stderr } = succeed([...unshare, 'sh', '-c', script, pinspect, small, newFolder()]);
  assert.equal(stdout, '');
  assert.equal(stderr.match(/No space left/g).length, 2, stderr);
});
