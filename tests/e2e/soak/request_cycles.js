// Putting the probes into a loaded server and taking them out, again and again.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { jdks, needsPerf, pinspect, succeed } from '../support/harness.js';
import { Profile } from '../support/profile.js';
import { assertDetaches, holdings } from '../support/resident.js';
import { needsServers, withStore } from '../support/store.js';

const CYCLES = Number(process.env.CYCLES ?? 200);
const WARM_UP = 10;
const KB_A_CYCLE = 16;
const PATHS = ['/orders/1', '/search?a', '/ship'];

// Dead compiled code keeps old versions of classes until the sweeper comes, megabytes later.
const sweepsAtOnce = ({ version }) => (version >= 15 && version < 20 ? ['-XX:SweeperThreshold=0.001'] : []);

/** The kilobytes in use of the heap and the metaspace. */
function memoryOf(jdk, pid) {
  const jcmd = (...command) => succeed([join(jdk.home, 'bin/jcmd'), `${pid}`, ...command]).stdout;
  // Old versions of classes go in steps: a collection frees what the one before has unlinked.
  for (let i = 0; i < 3; i++) jcmd('GC.run');
  const heap = Number(/^Total +\d+ +(\d+)/m.exec(jcmd('GC.class_histogram'))[1]) / 1024;
  const report = jcmd('VM.metaspace', 'scale=KB');
  // The JVM counts the blocks on its free lists as used.
  const [, used, free] = /Both: .* ([\d.]+) KB \([^)]*\) used.* blocks with ([\d.]+) KB/.exec(report);
  return { heap, metaspace: used - free };
}

export function testRequestCycles() {
  for (const [server, jdk] of [['tomcat', jdks[0]], ['virtual', jdks.at(-1)]]) {
    test(`${CYCLES} cycles under load [${server}] [${jdk.name}]`, { ...needsPerf, ...needsServers }, (t) =>
      withStore(jdk, server, async (client, pid) => {
        const profile = new Profile({ interval: 10, options: ['-e', 'auto,requests', '--trace', 'Store.search'] });
        const recording = ['record', ...profile.options, '-p', `${pid}`, '-d', '100ms'];
        async function cycle(times) {
          let isOver = false;
          const load = PATHS.map(async (path) => {
            for (const first = await client.get(path); !isOver;) assert.deepEqual(await client.get(path), first);
          });
          for (let i = 1; i <= times; i++) {
            await promisify(execFile)(pinspect, recording);
            // The old versions of classes are garbage, which only such a collection frees.
            if (i % WARM_UP === 0) await promisify(execFile)(join(jdk.home, 'bin/jcmd'), [`${pid}`, 'GC.run']);
          }
          isOver = true;
          await Promise.all(load);
          await assertDetaches(pid);
          const { signals, copies } = holdings(pid);
          return [{ signals, copies }, memoryOf(jdk, pid)];
        }
        const [heldBefore, before] = await cycle(WARM_UP);
        const [heldAfter, after] = await cycle(CYCLES);
        t.diagnostic(`KB: ${JSON.stringify({ before, after })}`);
        assert.match(profile.read('report', '-e', 'requests'), /GET \/orders\/\{id\}/);
        assert.deepEqual(heldAfter, heldBefore);
        for (const kind of Object.keys(before)) {
          assert.ok(after[kind] - before[kind] <= CYCLES * KB_A_CYCLE,
            `the ${kind} grew from ${before[kind]} to ${after[kind]} KB`);
        }
      }, sweepsAtOnce(jdk), { timeout: 0 }));
  }
}
