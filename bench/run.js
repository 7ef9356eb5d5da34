// `make bench`: measures pinspect beside other profilers. The arguments name the parts to run.
import { cpus, release } from 'node:os';
import { alwaysOn } from './always_on.js';
import { attach } from './attach.js';
import { calls } from './calls.js';
import { churn } from './churn.js';
import { cost } from './cost.js';
import { diff } from './diff.js';
import { fleet } from './fleet.js';
import { heap } from './heap.js';
import { em } from './em.js';
import { adaptive } from './adaptive.js';
import { hooks } from './hooks.js';
import { itrace } from './itrace.js';
import { itt } from './itt.js';
import { jfr } from './jfr.js';
import { jvmEvents } from './jvm_events.js';
import { jdk } from './measure.js';
import { malloc } from './malloc.js';
import { manyCpus } from './many_cpus.js';
import { memory } from './memory.js';
import { modules } from './modules.js';
import { page } from './page.js';
import { absentPeers } from './profilers.js';
import { ptt } from './ptt.js';
import { report } from './report.js';
import { rotation } from './rotation.js';
import { spin } from './spin.js';
import { startup } from './startup.js';
import { tracedCalls } from './traced_calls.js';
import { wall } from './wall.js';

const parts = { cost, spin, manyCpus, alwaysOn, modules, churn, startup, memory, report, jfr, page, diff, wall, jvmEvents, malloc, attach, hooks, itt, tracedCalls, ptt, itrace, calls, heap, em, adaptive, rotation, fleet };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
if (!chosen.every((name) => name in parts)) {
  console.error(`The parts are: ${Object.keys(parts).join(' ')}`);
  process.exit(2);
}

console.log(`${cpus().length} × ${cpus()[0].model}, Linux ${release()}, ${jdk.name}`);
for (const reason of absentPeers) console.log(`Left out: ${reason}`);
for (const name of chosen) {
  console.log(`\n== ${name}`);
  await parts[name]();
}
