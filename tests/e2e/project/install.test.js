// `make install`, the .deb and the tarball, all made from the build that the other tests use.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { inProject, jdks, needs, newFolder, pinspect, program, run, succeed } from '../support/harness.js';
import { Profile } from '../support/profile.js';

const jdk = jdks[0];
const libraries = ['perfutil', 'ittnotify', 'em'];
const clients = inProject('tests/programs/clients');

const filesIn = (folder) => fs.readdirSync(folder, { recursive: true })
  .filter((name) => !fs.lstatSync(join(folder, name)).isDirectory()).sort();

/** MAKE=true leaves out the build, which other tests are using. */
const make = (...words) => ['make', '-s', '-C', inProject(''), 'MAKE=true', ...words];

/** A folder with the Java programs, for when the checkout is gone. */
function withClasses() {
  const folder = newFolder();
  fs.cpSync(program('classes'), join(folder, 'classes'), { recursive: true });
  return folder;
}

const profileJava = `test ! -e '${inProject('Makefile')}'
  pinspect record -o sampled.data -- java -cp classes Tiers calls
  pinspect record -o counted.data -e calls -- java -cp classes ExactCalls 200 >truth`;

/** Checks what that script left in the folder. */
function assertProfiled(folder) {
  const [sampled, counted] = ['sampled', 'counted']
    .map((name) => Object.assign(new Profile(), { file: join(folder, `${name}.data`) }));
  sampled.assertCalledThrough('Tiers.main', 'Tiers.outer', 'Tiers.inner');
  const [, calls] = /^truth calls:ExactCalls\.fib (\d+)/m.exec(fs.readFileSync(join(folder, 'truth'), 'utf8'));
  const fib = counted.stacks().filter(({ names }) => names.at(-1) === 'ExactCalls.fib');
  assert.equal(fib.reduce((sum, { weight }) => sum + weight, 0), Number(calls));
}

describe('make install', () => {
  test('puts every part below DESTDIR and PREFIX, for all to read; uninstall takes only those', () => {
    const destdir = join(newFolder(), 'staging area');
    const prefix = join(destdir, 'opt/my tools');
    const place = [`DESTDIR=${destdir}`, 'PREFIX=/opt/my tools/'];
    succeed(['sh', '-c', 'umask 077; "$@"', 'sh', ...make('install', ...place)]);

    const installed = filesIn(prefix);
    const commands = succeed([pinspect, '--help']).stdout.split(/^Commands:\n|\n\n/m)
      .find((part) => part.includes('  record ')).match(/(?<=^ {2})\w+/gm).filter((name) => name !== 'help');
    const expected = [
      'bin/pinspect', 'lib/libpinspect.so', 'lib/libjprof.so', 'lib/libperfutil.so', 'lib/libem.so',
      'lib/libpinspect-sampler.so', 'lib/libpinspect-malloc.so', 'lib/libpinspect-jvm.so', 'lib/libpinspect-itrace.so', 'lib/libittnotify.a', 'share/java/perfutil.jar',
      'share/java/perfutil-javadoc.jar', 'share/bash-completion/completions/pinspect',
      'share/zsh/site-functions/_pinspect', 'share/man/man1/pinspect.1', 'share/doc/pinspect/LICENSE',
      'lib/systemd/system/pinspect-record.service', 'lib/systemd/system/pinspect-push.service',
      ...commands.map((name) => `share/man/man1/pinspect-${name}.1`),
      ...filesIn(inProject('include')).map((name) => `include/${name}`),
    ];
    assert.deepEqual(expected.filter((name) => !installed.includes(name)), []);
    assert.equal(succeed(['find', prefix, '!', '-perm', '-o=r']).stdout, '');

    // As if an earlier version had installed it.
    fs.writeFileSync(join(prefix, 'lib/libearlier.so'), '');
    fs.appendFileSync(join(prefix, 'share/pinspect/installed-files'), 'lib/libearlier.so\n');
    succeed(make('install', ...place));
    assert.deepEqual(filesIn(prefix), installed);

    fs.writeFileSync(join(prefix, 'bin/other'), '');
    succeed(make('uninstall', ...place));
    assert.deepEqual(filesIn(destdir), ['opt/my tools/bin/other']);
    assert.match(run(make('uninstall', ...place)).stderr, /has put nothing in .*my tools/);
  });

  test('follows a folder that is a link, unless that parts the command from its libraries', () => {
    const [prefix, elsewhere] = [newFolder(), newFolder()];
    fs.symlinkSync(elsewhere, join(prefix, 'bin'));
    assert.match(run(make('install', `PREFIX=${prefix}`)).stderr, /bin is a link/);
    assert.deepEqual([fs.readdirSync(prefix), fs.readdirSync(elsewhere)], [['bin'], []]);

    fs.renameSync(join(prefix, 'bin'), join(prefix, 'share'));
    succeed(make('install', `PREFIX=${prefix}`));
    assert.ok(filesIn(elsewhere).includes('java/perfutil.jar'));
    succeed([join(prefix, 'bin/pinspect'), 'record', '--', 'true'], { cwd: newFolder() });
  });

  test('refuses a relative PREFIX', () => {
    assert.match(run(make('install', 'PREFIX=here')).stderr, /must be an absolute path, not 'here'/);
  });
});

describe('the packages', () => {
  const packages = newFolder();
  const named = (ending) => join(packages, fs.readdirSync(packages).find((name) => name.endsWith(ending)));
  const prefix = join(newFolder(), 'my tools=2');

  before(() => {
    succeed(['cpack', '--config', inProject('build/CPackConfig.cmake'), '-B', packages]);
    fs.mkdirSync(prefix);
    succeed(['tar', '-xf', named('.tar.gz'), '-C', prefix, '--strip-components=1']);
  });

  const needsRoot = needs(process.getuid() === 0, 'only root can install a package');
  test('the .deb installs, profiles a JVM without the checkout, and goes without a trace', needsRoot, () => {
    const folder = withClasses();
    fs.copyFileSync(named('.deb'), join(folder, 'pinspect.deb'));
    const { stdout } = succeed([inProject('tests/e2e/support/own_root.sh'), folder, jdk.home, 'sh', '-ec', `
      dpkg --no-triggers --install pinspect.deb
      ${profileJava}
      java -agentlib:jprof=calltree,start,nopidx -cp classes ExactCalls 200
      systemd-analyze verify --recursive-errors=no pinspect-record.service pinspect-push.service
      dpkg --no-triggers --purge pinspect
      echo left: $(ls -d /usr/*/*pinspect* /usr/lib/libjprof.so /usr/share/doc/pinspect 2>/dev/null)`]);
    assertProfiled(folder);
    assert.match(fs.readFileSync(join(folder, 'log-rt.1'), 'utf8'), /ExactCalls\.fib/);
    assert.match(stdout, /^left:$/m);
  });

  test('the .deb depends on the package of each library that it needs', () => {
    const depends = succeed(['dpkg-deb', '--field', named('.deb'), 'Depends']).stdout.match(/(?<=^|, )[\w.+-]+/g);
    const binaries = ['bin/pinspect', 'lib/libpinspect.so', 'lib/libpinspect-itrace.so', 'lib/libem.so'];
    const needed = succeed(['objdump', '-p', ...binaries], { cwd: prefix }).stdout.match(/(?<=NEEDED +)\S+/g);
    const theirs = succeed(['dpkg', '--listfiles', ...depends]).stdout;
    assert.deepEqual(needed.filter((name) => !theirs.includes(`/${name}\n`)), []);
  });

  const unshare = ['unshare', '--user', '--map-root-user', '--mount'];
  test('the tarball, in a path with a space, profiles and traces without the checkout',
    needs(run([...unshare, 'true']).status === 0, 'namespaces are refused'), () => {
      const cwd = withClasses();
      const env = { PATH: `${prefix}/bin:${jdk.home}/bin:/usr/bin:/bin`, PINSPECT_DIR: join(cwd, 'runtime') };
      const { stdout } = succeed([...unshare, 'sh', '-ec', `mount -t tmpfs empty '${inProject('')}'
        ${profileJava}
        pinspect record -e itrace -- true
        pinspect report`], { cwd, env });
      assertProfiled(cwd);
      assert.match(stdout, /_start|__libc_start_main|exit/);
    });

  test('the tarball brings the libraries that few systems have', () => {
    const { stdout } = succeed(['ldd', 'bin/pinspect', 'lib/libpinspect-itrace.so'], { cwd: prefix });
    const found = stdout.match(/(?<=lib(Zydis|pfm)\S* => ).*/g);
    assert.deepEqual(found.map((path) => path.startsWith(prefix)), [true, true, true]);
  });

  test('the jar finds the library of its own installation', () => {
    const cwd = withClasses();
    const { stdout } = succeed([jdk.java, '-Xlog:library', '-cp', `${prefix}/share/java/perfutil.jar:classes`,
      'Queries', '1'], { cwd, env: { PINSPECT_DIR: join(cwd, 'runtime') } });
    assert.ok(stdout.includes(`Loaded library ${prefix}/lib/libpinspect.so`));
  });

  function assertClientsRun(cwd) {
    const env = { LD_LIBRARY_PATH: `${prefix}/lib`, PINSPECT_DIR: join(cwd, 'runtime') };
    for (const name of libraries) assert.equal(succeed([`./${name}`], { cwd, env }).stdout, 'ok\n');
    succeed([`${prefix}/bin/pinspect`, 'record', '-e', 'itt', '--', './ittnotify'], { cwd, env });
    assert.match(succeed([pinspect, 'report'], { cwd }).stdout, /^ +1 .* greeting \[client\]$/m);
  }

  test('a program is built with each library through pkg-config', () => {
    const cwd = newFolder();
    const env = { ...process.env, PKG_CONFIG_PATH: `${prefix}/lib/pkgconfig` };
    for (const name of libraries) {
      const flags = succeed(['pkg-config', '--cflags', '--libs', name], { env }).stdout;
      succeed(['sh', '-c', `cc -o ${name} "$0" ${flags}`, `${clients}/${name}.c`], { cwd });
    }
    assertClientsRun(cwd);
  });

  test('a program is built with each library through find_package', () => {
    const cwd = newFolder();
    succeed(['cmake', clients, `-DCMAKE_PREFIX_PATH=${prefix}`], { cwd });
    succeed(['cmake', '--build', '.'], { cwd });
    assertClientsRun(cwd);
  });
});
