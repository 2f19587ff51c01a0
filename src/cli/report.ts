/** One check's result. Whatever did not pass says what to do about it. */
export type Finding =
  | { verdict: "ok"; check: string; found: string }
  | { verdict: "warn" | "FAIL"; check: string; found: string; cure: string };

export const ok = (check: string, found: string): Finding => ({ verdict: "ok", check, found });
export const warn = (check: string, found: string, cure: string): Finding => ({
  verdict: "warn",
  check,
  found,
  cure,
});
export const fail = (check: string, found: string, cure: string): Finding => ({
  verdict: "FAIL",
  check,
  found,
  cure,
});

/** Prints each finding as it is made, since a check can take as long as a run. */
export class Report {
  readonly #verdicts: Finding["verdict"][] = [];

  get hasFailed(): boolean {
    return this.#verdicts.includes("FAIL");
  }

  get hasWarned(): boolean {
    return this.#verdicts.includes("warn");
  }

  get summary(): string {
    const count = (verdict: Finding["verdict"]): number =>
      this.#verdicts.filter((each) => each === verdict).length;
    return `\n${count("ok")} passed, ${count("warn")} to look at, ${count("FAIL")} failed.`;
  }

  say(text: string): void {
    console.log(text);
  }

  add(...findings: Finding[]): void {
    for (const finding of findings) {
      this.#verdicts.push(finding.verdict);
      this.say(`${finding.verdict.padEnd(6)}${finding.check.padEnd(13)}${printable(finding.found)}`);
      if (finding.verdict !== "ok") this.say(`${"".padEnd(19)}Cure: ${printable(finding.cure)}`);
    }
  }
}

/** Findings quote servers, whose text must not steer the terminal or pass for a line of the report. */
function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, " ").trim();
}

export function duration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
