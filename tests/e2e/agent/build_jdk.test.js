// No feature depends on the JDK that builds pinspect. The build takes the oldest from 17 on, so the
// tests of virtual threads on later ones run a library whose headers knew nothing of them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { inProject, jdks, run } from '../support/harness.js';

test('the library is built with the headers of the oldest JDK', () => {
  const commands = JSON.parse(readFileSync(inProject('build/compile_commands.json'), 'utf8'));
  const { command } = commands.find(({ file }) => file.endsWith('/src/agent/jvmti/java.c'));
  const header = readFileSync(`${/-isystem (\S+)\/linux /.exec(command)[1]}/jvmti.h`, 'utf8');
  assert.equal(Number(/version: (\d+)\./.exec(header)[1]), jdks[0].version);
});

test('no source tests the version of those headers', () => {
  const condition = String.raw`^\s*#\s*(el)?if.*(JNI|JVMTI)_`;
  const { status, stdout } = run(['grep', '-rnP', `${condition}(?!\\w*_H$)`, inProject('src')]);
  assert.deepEqual([status, stdout], [1, '']);
});
