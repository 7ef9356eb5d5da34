// Putting the probes into a loaded server and taking them out, again and again.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { agentJar, fileWith, jdks, needsPerf, newFolder, pinspect, succeed } from '../support/harness.js';
import { Profile } from '../support/profile.js';
import { assertDetaches, holdings } from '../support/resident.js';
import { needsServers, withStore } from '../support/store.js';

const CYCLES = Number(process.env.CYCLES ?? 200);
const WARM_UP = 10;
const KB_A_CYCLE = 16;
const PATHS = ['/orders/1', '/search?a', '/ship'];

/** The kilobytes in use of the heap and the metaspace. */
function memoryOf(jdk, pid) {
  const jcmd = (...command) => succeed([join(jdk.home, 'bin/jcmd'), `${pid}`, ...command]).stdout;
  const heap = Number(/^Total +\d+ +(\d+)/m.exec(jcmd('GC.class_histogram'))[1]) / 1024;
  const report = jcmd('VM.metaspace', 'scale=KB');
  // The JVM counts the blocks on its free lists as used.
  const [, used, free] = /Both: .* ([\d.]+) KB \([^)]*\) used.* blocks with ([\d.]+) KB/.exec(report);
  return { heap, metaspace: used - free };
}

/** The command that has the JVM retransform the classes in this part of its log, with no change to them. */
function retransforming(jdk, pid, logged) {
  const names = new Set(logged.match(/(?<=redefined name=)[^,]+/g));
  assert.notEqual(names.size, 0);
  return [join(jdk.home, 'bin/jcmd'), `${pid}`, 'JVMTI.agent_load', agentJar(jdk, 'Retransformer'), fileWith([...names].join('\n'))];
}

export function testRequestCycles() {
  for (const [server, jdk] of [['tomcat', jdks[0]], ['virtual', jdks.at(-1)]]) {
    const log = join(newFolder(), 'log');
    test(`${CYCLES} cycles under load [${server}] [${jdk.name}]`, { ...needsPerf, ...needsServers }, (t) =>
      withStore(jdk, server, async (client, pid) => {
        const profile = new Profile({ interval: 10, options: ['-e', 'auto,requests', '--trace', 'Store.search'] });
        const recording = [pinspect, 'record', ...profile.options, '-p', `${pid}`, '-d', '100ms'];
        async function cycle(times, [file, ...args]) {
          let isOver = false;
          const load = PATHS.map(async (path) => {
            for (const first = await client.get(path); !isOver;) assert.deepEqual(await client.get(path), first);
          });
          for (let i = 1; i <= times; i++) {
            await promisify(execFile)(file, args);
            // The old versions of classes are garbage, which only such a collection frees.
            if (i % WARM_UP === 0) await promisify(execFile)(join(jdk.home, 'bin/jcmd'), [`${pid}`, 'GC.run']);
          }
          isOver = true;
          await Promise.all(load);
          await assertDetaches(pid);
          const { signals, copies } = holdings(pid);
          return [{ signals, copies }, memoryOf(jdk, pid)];
        }
        const [heldBefore, before] = await cycle(WARM_UP, recording);
        const loggedBefore = readFileSync(log, 'utf8').length;
        const [heldAfter, after] = await cycle(CYCLES, recording);
        const logged = readFileSync(log, 'utf8').slice(loggedBefore);
        // An older JVM leaks at each retransformation, whoever asks for it (JDK-8308762).
        const [, control] = jdk.version < 22 ? await cycle(CYCLES, retransforming(jdk, pid, logged)) : [null, after];
        const byJvm = { heap: 0, metaspace: control.metaspace - after.metaspace };
        t.diagnostic(`KB: ${JSON.stringify({ before, after, byJvm })}`);
        assert.match(profile.read('report', '-e', 'requests'), /GET \/orders\/\{id\}/);
        assert.deepEqual(heldAfter, heldBefore);
        for (const kind of Object.keys(before)) {
          assert.ok(after[kind] - before[kind] - byJvm[kind] <= CYCLES * KB_A_CYCLE,
            `the ${kind} grew from ${before[kind]} to ${after[kind]} KB, and ${byJvm[kind]} are the JVM's own`);
        }
      }, [`-Xlog:redefine+class+load:file=${log}`], { timeout: 0 }));
  }
}
