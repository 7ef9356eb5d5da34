// Tables and verdicts.

function format(number) {
  if (!Number.isFinite(number)) return '-';
  const size = Math.abs(number);
  return number.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : 2);
}

/** A row for each entry of `results`; `columns` maps a heading to a function of that entry. */
export function printTable(title, results, columns) {
  const rows = [
    [title, ...Object.keys(columns)],
    ...Object.entries(results).map(([name, result]) =>
      [name, ...Object.values(columns).map((column) => format(column(result)))]),
  ];
  const widths = rows[0].map((_, i) => Math.max(...rows.map((row) => row[i].length)));
  const align = (cell, i) => (i === 0 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]));
  console.log(`\n${rows.map((row) => row.map(align).join('  ')).join('\n')}`);
}

/** A target is an upper limit. One that needs an absent peer is neither met nor missed. */
export function printTarget(what, value, limit) {
  const verdict = !Number.isFinite(value) ? 'not measured' : value <= limit ? 'met' : 'MISSED';
  console.log(`${verdict}: ${what}: ${format(value)}, at most ${limit}`);
}
