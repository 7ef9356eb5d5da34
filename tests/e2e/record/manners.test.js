// Help, manual pages, completion, colour, the pager, and `view`.
import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { inProject, pinspect, run, scratch, succeed } from '../support/harness.js';

const shop = inProject('tests/fixtures/version1.data');
const commands = /^Commands:\n(.*?)\n\n/ms.exec(succeed([pinspect, '--help']).stdout)[1]
  .match(/(?<=^ {2})\w+/gm).filter((command) => command !== 'help');
const plain = { PATH: process.env.PATH, TERM: 'xterm', TMPDIR: scratch, PINSPECT: pinspect, SHOP: shop };

const onTerminal = (args, env) =>
  run(['script', '-qec', `"$PINSPECT" ${args} "$SHOP"`, '/dev/null'], { env: { ...plain, PAGER: '', ...env } });

test('each command has examples, and a manual page with all of its options', () => {
  for (const command of commands) {
    const help = succeed([pinspect, 'help', command]).stdout;
    assert.match(help, /^Examples?:\n/m, command);
    const { stdout, stderr } = succeed(['groff', '-man', '-ww', '-Tascii', '-P-cbou', inProject(`build/share/man/man1/pinspect-${command}.1`)]);
    assert.equal(stderr, '');
    for (const option of help.match(/(?<=^ .*)--[a-z-]+/gm) ?? []) assert.ok(stdout.includes(option), `${command} ${option}`);
  }
});

test('bash and zsh complete commands, options and formats', () => {
  const shells = {
    bash: `source "$0/bash-completion/completions/pinspect"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
      _pinspect "$1"; printf '%s\\n' "\${COMPREPLY[@]}"`,
    zsh: `fpath=("$0/zsh/site-functions"); autoload _pinspect; words=("$@") CURRENT=$#
      _describe() { print -l -- \${(M)\${\${(P)2}%%:*}:#$words[-1]*} }; _pinspect`,
  };
  for (const [shell, script] of Object.entries(shells)) {
    const complete = (...words) => succeed([shell, '-c', script, inProject('build/share'), pinspect, ...words]).stdout.trim().split('\n');
    assert.deepEqual(complete(''), [...commands, 'help']);
    assert.deepEqual(complete('diff', '--fo'), ['--format', '--focus', '--fold', '--fold-recursion']);
    assert.deepEqual(complete('export', '-f', 'p'), ['pprof', 'perfetto']);
  }
});

test('a terminal gets colour unless NO_COLOR is set, the pager, and no binary', () => {
  assert.ok(onTerminal('report').stdout.includes('\x1b[0;31m 40.00%'));
  assert.ok(!onTerminal('report', { NO_COLOR: '1' }).stdout.includes('\x1b'));
  assert.ok(!succeed([pinspect, 'report', shop], { env: plain }).stdout.includes('\x1b'));
  const { status, stdout } = onTerminal('report', { PAGER: 'sed s/^/paged:/', NO_COLOR: '1' });
  assert.equal(status, 0);
  assert.match(stdout, /^paged:Command.*paged: 40.00%/s);
  assert.equal(onTerminal('report', { PAGER: 'true' }).status, 0);
  assert.match(onTerminal('export -f pprof').stdout, /not for a terminal/);
});

test('view writes a private page, and hands it to the browser', () => {
  const { stdout, stderr } = succeed([pinspect, 'view', shop], { env: { ...plain, BROWSER: 'echo opened' } });
  const page = stdout.trim();
  assert.equal(stderr, `opened ${page}\n`);
  assert.match(readFileSync(page, 'utf8'), /^<!DOCTYPE html>/);
  assert.equal(statSync(dirname(page)).mode & 0o777, 0o700);
  assert.match(succeed([pinspect, 'view', shop], { env: plain }).stderr, /no display/);
});
