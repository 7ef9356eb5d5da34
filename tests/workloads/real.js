// Five third-party Java programs with fixed inputs, for the tests, the soak and the benchmarks.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const jarFolder = '/usr/share/java';

let cache;
function prepared(path) {
  cache ??= execFileSync(here('prepare.sh'), { encoding: 'utf8' }).trim();
  return join(cache, path);
}

const find = (folder, pattern, options) =>
  readdirSync(folder, options).filter((name) => pattern.test(name)).sort()
    .map((name) => join(folder, name));
const classPath = (pattern) => ['-cp', find(jarFolder, pattern).join(':')];

/** The command line of the Java compiler. */
export const javacArguments = (jdk) => [
  '-nowarn', ...(jdk?.version === 8 ? [] : ['-Xlint:-removal']), '-proc:none',
  '-encoding', 'UTF-8', '-g', '-cp', prepared('src'),
  '-d', '.', ...find(prepared('src/java.xml'), /\.java$/, { recursive: true }),
];

/** Each gives the arguments for `java`. What a workload writes goes to the current folder. */
export const workloads = {
  // Compiles Apache BCEL: deep stacks, many classes, a heavy load on the JIT.
  javac: (jdk) => [
    ...(jdk?.version === 8
      ? ['-cp', join(jdk.home, 'lib/tools.jar'), 'com.sun.tools.javac.Main']
      : ['-m', 'jdk.compiler/com.sun.tools.javac.Main']),
    ...javacArguments(jdk),
  ],
  // Joins and updates in memory: allocation, short methods.
  h2: () => [
    ...classPath(/^h2\.jar$/), 'org.h2.tools.RunScript', '-url', 'jdbc:h2:mem:bench',
    '-script', here('inputs/h2.sql'), '-showResults',
  ],
  // Compiles and runs a script: generated classes, recursion, regular expressions.
  rhino: () => [
    ...classPath(/^js\.jar$/), 'org.mozilla.javascript.tools.shell.Main', '-opt', '9',
    here('inputs/rhino.js'),
  ],
  // Groups and sorts an XML file: megamorphic calls.
  xalan: () => [
    ...classPath(/^(xalan2|serializer|xercesImpl)\.jar$/), 'org.apache.xalan.xslt.Process',
    '-IN', prepared('orders.xml'), '-XSL', here('inputs/xalan.xsl'), '-OUT', 'report.xml',
  ],
  // Indexes the JDK's sources: file I/O, tight loops.
  lucene: () => [
    ...classPath(/^lucene-(core|demo|analyzers-common)-8.*\.jar$/),
    'org.apache.lucene.demo.IndexFiles', '-index', '.', '-docs', prepared('src/java.base'),
  ],
};

/** Debian builds H2 for JDK 11. */
export const workloadsFor = (jdk) =>
  Object.keys(workloads).filter((name) => name !== 'h2' || jdk.version >= 11);

/** The same heap and, unless the flags name another, the same collector on every machine. */
export function workloadArguments(name, flags = [], jdk = undefined) {
  const collector = flags.some((flag) => /Use\w+GC/.test(flag)) ? [] : ['-XX:+UseG1GC'];
  return ['-Xms1g', '-Xmx1g', ...collector, ...flags, ...workloads[name](jdk)];
}
