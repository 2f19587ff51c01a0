export function percentile(values, share) {
  const sorted = values.toSorted((left, right) => left - right);
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))];
}

export const median = (values) => percentile(values, 0.5);

export const number = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

/** The median, and the quartiles around it. */
export function spread(values) {
  return `${number(median(values))} (${number(percentile(values, 0.25))}–${number(percentile(values, 0.75))})`;
}

/** Samples each subject once a round, so that a change in the machine's load falls on all alike. */
export async function inTurn(subjects, rounds, sample) {
  const samples = subjects.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, subject] of subjects.entries()) samples[index].push(await sample(subject));
  }
  return samples;
}

export function table(title, head, rows) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  console.log([`\n### ${title}\n`, line(head), line(head.map(() => "---")), ...rows.map(line)].join("\n"));
}

/** A row of the closing table. */
export function verdict(measure, target, figure, met) {
  return [measure, target, figure, met ? "met" : "**missed**"];
}
