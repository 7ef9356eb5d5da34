import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inProject, jdks, newFolder, program, succeed } from './harness.js';
import { record } from './profile.js';

/** Gives the path of a new file; tests/tools/made_recording.c explains the arguments. */
export function makeRecording(...args) {
  const path = join(newFolder(), 'made.data');
  writeFileSync(path, succeed([program('made_recording'), ...args.map(String)], { encoding: 'buffer' }).stdout);
  return path;
}

/** The same for tests/tools/repeated_recording.c. */
export function repeatRecording(file, args, path = join(newFolder(), 'repeated.data')) {
  writeFileSync(path, succeed([program('repeated_recording'), ...args.map(String)],
    { input: readFileSync(file), encoding: 'buffer', maxBuffer: 2 ** 30 }).stdout);
  return path;
}

/** A recording of tests/programs/Requests.java, under a shell so that there are two processes. */
export const recordRequests = () => record({ options: ['-e', 'cpu,wall,sched,alloc,lock,itt'] }, ['sh', '-c', '"$0" 50 && "$@"',
  program('spin'), jdks.at(-1).java, '-cp', `${program('classes')}:${inProject('build/share/java/perfutil.jar')}`, 'Requests']);
