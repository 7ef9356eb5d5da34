// Attaching and detaching again and again leaks nothing in the JVM.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { jdks, needsPerf, succeed } from '../support/harness.js';
import { Profile } from '../support/profile.js';
import {
  assertDetaches, attach, attaching, holdings, inProc, resident, steady, whileRunning,
} from '../support/resident.js';

const CYCLES = 500;
const WARM_UP = 20;

// HotSpot itself keeps a record of each load, with its path and options.
const BYTES_A_CYCLE = 1024;

const kilobytes = (pid, file, field) => Number(RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(inProc(pid, file))[1]);
const memory = (pid) => ({
  anonymous: kilobytes(pid, 'smaps_rollup', 'Anonymous'),
  shared: kilobytes(pid, 'status', 'RssShmem'),
  mapped: kilobytes(pid, 'status', 'VmSize'),
});

export function testAttachCycles() {
  for (const jdk of jdks) {
    for (const engine of ['timer', 'outside']) {
      test(`${CYCLES} cycles [${jdk.name}] [${engine}]`, engine === 'outside' ? needsPerf : {}, (t) =>
        whileRunning(resident(jdk, 'spin', steady), async (pid) => {
          const profile = new Profile({ engine });
          async function cycle(times) {
            for (let i = 0; i < times; i++) succeed(attaching(profile, pid, '-d', '20ms'));
            await assertDetaches(pid);
            return [holdings(pid), memory(pid)];
          }
          const [heldBefore, before] = await cycle(WARM_UP);
          const [heldAfter, after] = await cycle(CYCLES);
          t.diagnostic(`KB before: ${JSON.stringify(before)}, after: ${JSON.stringify(after)}`);
          assert.deepEqual(heldAfter, heldBefore);
          for (const kind of Object.keys(before))
            assert.ok(after[kind] - before[kind] <= CYCLES * BYTES_A_CYCLE / 1024,
              `${kind} memory grew from ${before[kind]} to ${after[kind]} KB`);
          attach(pid, 'Work.compute', { engine }).assertCalledThrough('Resident.main', 'Work.compute');
        }));
    }
  }
}
