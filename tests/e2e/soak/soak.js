// `make soak`: the real workloads again, in JVMs that are set up otherwise. SOAK selects by name.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { workloads } from '../../workloads/real.js';
import { testAttachCycles } from './attach_cycles.js';
import { testBesideJfr, testEndurance, testFastWalks } from './endurance.js';
import { testRequestCycles } from './request_cycles.js';
import { jdks, otherJdks } from '../support/harness.js';
import { testInstrumented } from '../support/jprof.js';
import { testTracedRequests } from '../support/traced_requests.js';
import { testWorkloads } from '../support/real_programs.js';

const setUps = {
  // Whether and when the cache overflows is chance, so the JVM must not say so in the output.
  'code-cache': [
    '-XX:ReservedCodeCacheSize=6m', '-Xlog:disable', '-XX:+UnlockDiagnosticVMOptions',
    '-XX:-DisplayVMOutput', '-XX:-PrintWarnings',
  ],
  serial: ['-XX:+UseSerialGC'],
  parallel: ['-XX:+UseParallelGC'],
  z: ['-XX:+UseZGC'],
  interpreter: ['-Xint'],
};

const parts = {
  ...Object.fromEntries(Object.entries(setUps).map(([name, flags]) => [name, () => testWorkloads(flags)])),
  releases: () => testWorkloads([], otherJdks), // those that `make test` runs no workload on
  attach: testAttachCycles,
  requests: testRequestCycles,
  itrace: testTracedRequests,
  jfr: testBesideJfr,
  jprof: () => testInstrumented(Object.keys(workloads), jdks),
  walks: testFastWalks,
  endurance: testEndurance,
};

for (const name of process.env.SOAK?.split(' ') ?? Object.keys(parts)) {
  assert.ok(name in parts, `SOAK names ${name}, which is none of ${Object.keys(parts)}`);
  describe(name, parts[name]);
}
