// How fast 100 MB of JFR are reported: the JDK's own recording of javac, joined to itself.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { java, pinspect, succeed } from '../tests/e2e/support/harness.js';
import { javacArguments } from '../tests/workloads/real.js';
import { inFolder, interleave, jdk, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { jfrTool } from './profilers.js';

export const jfr = () => inFolder(async (cwd) => {
  const options = 'settings=profile,jdk.ExecutionSample#period=1ms,filename=one.jfr';
  succeed(java(jdk, `-XX:StartFlightRecording=${options}`, 'CompileLoop', `${30 * scale}`, ...javacArguments()), { cwd });
  const chunks = readFileSync(join(cwd, 'one.jfr'));
  const [large, small] = [100, 10].map((megabytes) => {
    const file = join(cwd, `${megabytes}.jfr`);
    writeFileSync(file, Buffer.concat(Array(Math.ceil(megabytes * 1e6 / chunks.length)).fill(chunks)));
    return file;
  });

  const results = await interleave([
    { name: 'pinspect report', command: [pinspect, 'report', large] },
    { name: 'pinspect report, 10 MB', command: [pinspect, 'report', small] },
    { name: 'jfr view', command: [jfrTool, 'view', 'hot-methods', large] },
  ], ({ command }, folder) => {
    const { wall, megabytes } = timed(command, folder);
    return { wall, megabytes };
  });
  const share = (figure) => results['pinspect report'][figure] / results['jfr view'][figure];
  printTable('100 MB of JFR', results, { 'seconds': (r) => r.wall, 'peak MB': (r) => r.megabytes });
  printTarget('time, against jfr view', share('wall'), 0.1);
  printTarget('memory, against jfr view', share('megabytes'), 0.1);
});
