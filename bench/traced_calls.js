// The cost of a call under `record --trace`, beside async-profiler's `trace`.
import { existsSync, statSync } from 'node:fs';
import { java, pinspect, succeed } from '../tests/e2e/support/harness.js';
import { interleave, jdk, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncLibrary, recordingIn } from './profilers.js';

const METHOD = 'TinyCalls.tiny';

const subjects = [
  { name: 'alone' },
  { name: 'pinspect', isRecorded: true },
  { name: 'pinspect, paced', isRecorded: true, rate: ['5000000'] },
  ...(existsSync(asyncLibrary)
    ? [{ name: 'async-profiler', latency: '' }, { name: 'async-profiler, keeping none', latency: ':1s' }]
    : []),
];

/**
 * @param {{ isRecorded?: boolean, latency?: string, rate?: string[] }} subject
 * @param {string} cwd
 */
function measure({ isRecorded, latency, rate = [] }, cwd) {
  const file = recordingIn(cwd);
  const agent = latency === undefined ? [] : [`-agentpath:${asyncLibrary}=start,trace=${METHOD}${latency},collapsed,file=${file}`];
  const { stdout } = succeed([
    ...(isRecorded ? [pinspect, 'record', '-e', 'tasks', '--trace', METHOD, '-o', file, '--'] : []),
    ...java(jdk, ...agent, 'TinyCalls', `${2 * scale}`, ...rate),
  ], { cwd });
  const ns = Number(/^[\d.]+$/m.exec(stdout));
  if (!isRecorded) return { ns };

  const info = JSON.parse(succeed([pinspect, 'info', '--json', file]).stdout);
  const calls = Number(/([\d,]+) .* \[trace\]/.exec(succeed([pinspect, 'report', file]).stdout)?.[1].replaceAll(',', ''));
  return { ns, recorderNs: info.recorder_cpu_ns / calls, bytes: statSync(file).size / calls, lost: info.lost };
}

export async function tracedCalls() {
  const results = await interleave(subjects, measure);
  printTable('a call', results, {
    'CPU ns': (r) => r.ns,
    'recorder ns': (r) => r.recorderNs ?? NaN,
    'bytes': (r) => r.bytes ?? NaN,
    'lost': (r) => r.lost ?? NaN,
  });
  printTarget('ns a traced call', results.pinspect.ns - results.alone.ns, 100);
  printTarget('calls lost at 5 million a second', results['pinspect, paced'].lost, 0);
}
