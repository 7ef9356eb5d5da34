// VisualVM's heap library, as another reader of dumps.
import { fileURLToPath } from 'node:url';

export const visualVmJar =
  '/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar';

/** The command that prints what it says of a dump. It leaves a cache beside the dump. */
export const visualVm = (jdk, dump, ...flags) => [jdk.java, ...flags, '-cp', visualVmJar,
  fileURLToPath(new URL('VisualVmHeap.java', import.meta.url)), dump];
