// The execution manager: tiers together beside each alone, and the look-up of a code chunk.
import assert from 'node:assert/strict';
import { inProject, program, succeed } from '../tests/e2e/support/harness.js';
import { interleave, timed } from './measure.js';
import { printTable, printTarget } from './print.js';

const mix = { short: ['numbers', 'calendar'], long: ['collatz', 'powers'] };
const SHORT_RUNS = 5;

export async function em() {
  const answers = {};
  function seconds(config, name) {
    const { stdout, cpu } = timed([inProject('build/examples/tiny'), `-Dem.properties=${config}`,
      inProject(`em/examples/tiny/programs/${name}.tiny`)]);
    assert.equal(stdout, answers[name] ??= stdout);
    return cpu;
  }
  const total = (config, names) => names.reduce((sum, name) => sum + seconds(config, name), 0);
  const results = await interleave(['client', 'server', 'baseline', 'optimiser'].map((name) => ({ name })), ({ name }) => {
    const short = total(name, Array(SHORT_RUNS).fill(mix.short).flat());
    const long = total(name, mix.long);
    return { short, long, all: short + long };
  });
  printTable('CPU seconds of tiny', results, { short: (r) => r.short, long: (r) => r.long, all: (r) => r.all });
  printTarget('tiered over the first tier alone', results.client.all / results.baseline.all, 1);
  printTarget('tiered over the second tier alone', results.client.all / results.optimiser.all, 1);

  const { lookup } = await interleave([{ name: 'lookup' }], () => ({ ns: Number(succeed([program('em_lookup')]).stdout) }));
  printTarget('ns for a look-up among 100,000 chunks', lookup.ns, 200);
}
