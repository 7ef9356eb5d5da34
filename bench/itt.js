// The cost of an ITT task, while the recorder writes the file.
import { statSync } from 'node:fs';
import { collector } from '../tests/e2e/support/annotated.js';
import { pinspect, program, succeed } from '../tests/e2e/support/harness.js';
import { interleave, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { recordingIn } from './profilers.js';

const reference = process.env.ITT_REFERENCE_COLLECTOR;
const pairs = Math.round(20_000 * scale) * 1000;
const RATE = 5_000_000;

const subjects = [
  { name: 'no collector' },
  { name: 'floor', rate: -1 },
  { name: 'record', recorded: true },
  { name: 'record, paced', recorded: true, rate: RATE },
  { name: 'collector alone', library: collector },
  ...(reference ? [{ name: 'reference collector', library: reference, count: 200_000 }] : []),
];

function measure({ recorded, library = '', rate = 0, count = pairs }, cwd) {
  const file = recordingIn(cwd);
  const env = { ...process.env, INTEL_LIBITTNOTIFY64: library, INTEL_LIBITTNOTIFY_LOG_DIR: cwd };
  const { stdout } = succeed([
    ...(recorded ? [pinspect, 'record', '-e', 'itt', '-o', file, '--'] : []),
    program('itt_pairs'), `${count}`, `${rate}`,
  ], { cwd, env });
  const [ns, perSecond] = stdout.match(/[\d.]+/g).map(Number);
  const info = recorded ? JSON.parse(succeed([pinspect, 'info', '--json', file]).stdout) : {};
  return {
    ns: rate > 0 ? NaN : ns,
    millions: perSecond / 1e6,
    recorderNs: info.recorder_cpu_ns / count,
    bytes: recorded ? statSync(file).size / count : NaN,
    lost: Number(info.lost),
  };
}

export async function itt() {
  const results = await interleave(subjects, measure);
  printTable('a begin and an end', results, {
    'CPU ns': (r) => r.ns,
    'million a second': (r) => r.millions,
    'recorder ns': (r) => r.recorderNs,
    'bytes': (r) => r.bytes,
    'lost': (r) => r.lost,
  });
  const paced = results['record, paced'];
  printTarget('ns a pair', results.record.ns, 45);
  printTarget('bytes a pair', Math.max(results.record.bytes, paced.bytes), 6);
  printTarget('calls lost at 5 million pairs a second', paced.millions > 4.9 ? paced.lost : NaN, 0);
}
