// capture_replay.js FILE JAVA_OPTION...: makes the replay fixture of aarch64, in the guest.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { boot, hardware } from './guest.js';

const [file, ...options] = process.argv.slice(2);
const script = `env -i $(which capture_replay) fixture.gz $(which java) ${options.join(' ')} -cp $CLASSPATH Replayed`;

hardware.shift = 0;
copyFileSync(join(boot([{ script, settings: '1000 2 0\n', java: true }]), '0/fixture.gz'), file);
