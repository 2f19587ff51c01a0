import type { z } from "zod";

const ISSUES_NAMED = 5;

/** A schema's complaints in one line, each under the path of the key it concerns. */
export function describeIssues(error: z.ZodError): string {
  return leaves(error.issues, []).slice(0, ISSUES_NAMED).join("; ").slice(0, 1000);
}

function leaves(issues: readonly z.core.$ZodIssue[], parent: PropertyKey[]): string[] {
  return issues.flatMap((issue) => {
    const path = [...parent, ...issue.path];
    // A union's own message names nothing; the branch that got furthest does.
    const branch = issue.code === "invalid_union" && issue.errors.find(reachesInside);
    if (branch) return leaves(branch, path);
    const message = (issue.code === "invalid_key" && issue.issues[0]?.message) || issue.message;
    return [path.length > 0 ? `${path.map(String).join(".")}: ${message}` : message];
  });
}

function reachesInside(issues: readonly z.core.$ZodIssue[]): boolean {
  return issues.some((issue) => issue.path.length > 0);
}
