// PerfUtil's calls need next to nothing of the caller's stack.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Facility, recordsOf } from '../support/facility.js';
import { inProject, program } from '../support/harness.js';

function callAll(stackSize) {
  const facility = new Facility();
  const { stdout } = facility.succeed([program('small_stack'), `${stackSize}`]);
  return { results: stdout.trimEnd().split('\n'), file: facility.path('swtrace.nrm2') };
}

test('every call of perfutil.h gives on a stack of 16 KB what it gives on one of 8 MB', () => {
  const { results, file } = callAll(16 << 10);
  assert.deepEqual(results, callAll(8 << 20).results);
  assert.deepEqual(results.filter((line) => /^I?Trace(?!Query).* = [^0]/.test(line)), []);
  assert.equal(recordsOf(file, 'hook').length, 2);

  const declared = readFileSync(inProject('include/perfutil.h'), 'utf8').match(/(?<=^(?!static|#)\w[\w ]* \*?)\w+(?=\()/gm);
  assert.ok(declared.length >= 78, `${declared.length}`);
  assert.deepEqual(declared.filter((name) => !results.some((line) => line.includes(`${name}(`))), []);
});
