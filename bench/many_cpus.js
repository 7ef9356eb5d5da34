// Whether the recorder keeps up with 128 busy CPUs at 1 kHz. many_cpus.c says how they are simulated.
import { pinspect, program, succeed } from '../tests/e2e/support/harness.js';
import { interleave, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { recordingIn } from './profilers.js';
import { withWarmJvm } from './warm_jvm.js';

export const manyCpus = () => withWarmJvm('javac', async (pid) => {
  const results = await interleave([{ name: 'pinspect' }], (subject, folder) => {
    const file = recordingIn(folder);
    const { stdout, megabytes } = timed([program('many_cpus'), 'record', '-o', file, '-p', `${pid}`, '-d', `${9 + Math.ceil(15 * scale)}s`]);
    process.kill(pid, 'SIGCONT');
    const [, samples, cpus] = /^(\d+) samples on (\S+) CPUs/m.exec(stdout).map(Number);
    return { samples, cpus, megabytes, lost: 100 * JSON.parse(succeed([pinspect, 'info', '--json', file]).stdout).lost / samples };
  });
  printTable('javac on 128 CPUs', results, { 'samples': (r) => r.samples, 'peak MB': (r) => r.megabytes });
  printTarget('CPUs of the recorder', results.pinspect.cpus, 2);
  printTarget('% of the samples lost', results.pinspect.lost, 0);
});
