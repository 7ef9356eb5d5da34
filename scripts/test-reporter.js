// A reporter for `node --test`: a line a test, starting with "passed", "failed" or "skipped".

const indent = (text) => String(text).trimEnd().replace(/^/gm, '    ') + '\n';

export default async function* report(events) {
  const parents = [];
  for await (const { type, data } of events) {
    if (type === 'test:start') {
      parents.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:stdout' || type === 'test:stderr') {
      yield indent(data.message);
    } else if (type === 'test:pass' || type === 'test:fail') {
      const { error, duration_ms: ms, type: kind } = data.details;
      if (error?.failureType === 'subtestsFailed' || (kind === 'suite' && !error && !data.skip))
        continue;
      const name = [...parents.slice(0, data.nesting), data.name].join(': ');
      if (error) yield `failed ${name}\n${indent(error.cause?.stack ?? error.message)}`;
      else if (data.skip) yield `skipped ${name} (${data.skip})\n`;
      else yield `passed ${name} (${(ms / 1000).toFixed(1)} s)\n`;
    }
  }
}
