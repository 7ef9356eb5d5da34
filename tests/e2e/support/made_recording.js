import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newFolder, program, succeed } from './harness.js';

/** Gives the path of a new file; tests/tools/made_recording.c explains the arguments. */
export function makeRecording(...args) {
  const path = join(newFolder(), 'made.data');
  writeFileSync(path, succeed([program('made_recording'), ...args.map(String)], { encoding: 'buffer' }).stdout);
  return path;
}
