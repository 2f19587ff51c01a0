const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function merged(pairs) {
  const totals = new Map();
  for (const [kind, count] of pairs) totals.set(kind, (totals.get(kind) ?? 0) + count);
  return [...totals].sort();
}

const table = (pairs) => pairs.map(([kind, count]) => `${String(count).padStart(7)}  ${kind}`);

/** Adds up the tallies of campaigns that passed. */
export function reportOn(tallies) {
  const counts = merged(tallies.flatMap((tally) => tally.counts));
  const [operations, runs] = ["operations", "runs"].map((key) => sum(tallies.map((tally) => tally[key])));
  return {
    neverHappened: counts.flatMap(([kind, count]) => (count === 0 ? kind : [])),
    report: [
      `${operations} operations and ${runs} runs kept every promise.`,
      ...table(counts),
      "Outcomes, which races can shift:",
      ...table(merged(tallies.flatMap((tally) => tally.notes))),
    ].join("\n"),
  };
}
