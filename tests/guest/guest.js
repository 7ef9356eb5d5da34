// Tests that run a shell script in an emulated aarch64 machine, and look at what it left behind.
import assert from 'node:assert/strict';
import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { inProject, newFolder, succeed } from '../e2e/support/harness.js';
import { Profile, truthOf } from '../e2e/support/profile.js';

const arm64 = (path) => inProject(`build/arm64/${path}`);

/** A test file may change these before its first test runs. */
export const hardware = {
  // The architecture's own signing algorithm is far slower to emulate.
  cpu: 'max,pauth-impdef=on',
  // The guest's clock counts instructions, 2^shift ns each, so a busy host changes no result.
  shift: 3,
  devices: [],
  kernelOptions: '',
};

// QEMU 7.2 goes on running code that SVE stores have replaced, and glibc's memcpy() uses those. So a
// JVM would fail now and then.
const cpu = (hasJava) => hardware.cpu + (hasJava ? ',sve=off' : '');

const machine = (hasJava) => [
  'qemu-system-aarch64', '-machine', 'virt', '-m', '1G', '-nographic', '-no-reboot', '-nic', 'none',
  '-cpu', cpu(hasJava), '-icount', `shift=${hardware.shift},sleep=off`, ...hardware.devices,
  '-kernel', process.env.GUEST_KERNEL ?? arm64('vmlinuz'), '-append',
  `console=ttyAMA0 quiet panic=-1 cryptomgr.notests ${hardware.kernelOptions}`,
];

/** A folder as a part of an initramfs, less its manuals and character sets. */
const archive = (folder) => succeed(['sh', '-c',
  'find . -name share -prune -o -name gconv -prune -o -print | cpio -o -H newc -R 0:0 --quiet',
], { cwd: folder, encoding: 'buffer' }).stdout;

function makeInitramfs(cases, hasJava) {
  const file = join(newFolder(), 'initramfs');
  const own = join(newFolder(), 'root');
  for (const part of ['bin', 'lib', 'programs'])
    cpSync(inProject(`build/aarch64/${part}`), join(own, 'pinspect', part), { recursive: true });
  cpSync(inProject('build/programs/classes'), join(own, 'pinspect/classes'), { recursive: true });
  cpSync(inProject('tests/workloads/truth'), join(own, 'pinspect/sources'), { recursive: true });
  cpSync(inProject('tests/guest/init.sh'), join(own, 'init'));
  if (cases.some((entry) => entry.tarball)) {
    const packages = newFolder();
    succeed(['cpack', '--config', inProject('build/aarch64/CPackConfig.cmake'), '-B', packages]);
    cpSync(join(packages, readdirSync(packages).find((name) => name.endsWith('.tar.gz'))), join(own, 'pinspect.tar.gz'));
  }
  mkdirSync(join(own, 'scripts'));
  cases.forEach(({ script, settings }, index) => {
    writeFileSync(join(own, 'scripts', `${index}`), script);
    writeFileSync(join(own, 'scripts', `${index}.settings`), settings);
  });

  const java = hasJava ? [arm64('java')] : [];
  for (const folder of [arm64('system'), ...java, own]) appendFileSync(file, archive(folder));
  return file;
}

/** Runs the scripts in turn. Gives a folder that holds the working folder of each. */
export function boot(cases) {
  const hasJava = cases.some((entry) => entry.java);
  const { stdout: terminal } = succeed([...machine(hasJava), '-initrd', makeInitramfs(cases, hasJava)]);
  const [, encoded] = /begin archive(.*)end archive/s.exec(terminal) ?? assert.fail(terminal);
  const folder = newFolder();
  succeed(['tar', 'xz', '--no-same-owner'], { cwd: folder, input: Buffer.from(encoded, 'base64') });
  return folder;
}

const cases = [];
let results;

/**
 * Defines a test. The script runs after the earlier ones of its file, in the same boot, and must end
 * with `status`. `check` gets the profile in pinspect.data, with the script's output in it.
 * `paranoid` and `scope` are kernel.perf_event_paranoid and kernel.yama.ptrace_scope.
 */
export function testInGuest(name, script, check, options = {}) {
  const { status = 0, root = false, paranoid = 2, scope = 0, java = false, tarball = false } = options;
  const settings = `${root ? 0 : 1000} ${paranoid} ${scope}\n`;
  const index = cases.push({ script, settings, java, tarball }) - 1;
  test(name, async () => {
    // Lets the file define the rest of its tests first.
    results ??= Promise.resolve(cases).then(boot);
    const profile = new Profile();
    const folder = dirname(profile.file);
    cpSync(join(await results, `${index}`), folder, { recursive: true });

    const [stdout, stderr, ended] = ['stdout', 'stderr', 'status']
      .map((file) => readFileSync(join(folder, file), 'utf8'));
    assert.equal(Number(ended), status, `${script}\n${stdout}${stderr}`);
    check(Object.assign(profile, { stdout, stderr, truth: truthOf(stdout) }));
  });
}

/** Defines a test for each engine, which records the command, with `options` if given. */
export function testEnginesInGuest(name, command, check, options = {}) {
  for (const engine of options.engines ?? ['perf', 'timer', 'outside']) {
    const script = `pinspect record --engine ${engine} ${options.options ?? ''} -- ${command}`;
    testInGuest(`${name} [${engine}]`, script, (profile) => {
      assert.equal(profile.info().engine, engine);
      check(profile);
    }, options);
  }
}
