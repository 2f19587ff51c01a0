import type { ReactNode } from "react";
import { type ExactJson, ExactNumber, parseExact, stringifyExact } from "../json.ts";
import type { RendererProps } from "../scope.ts";
import { Marked } from "./marked.tsx";

/** Rows that share no keys would make a table as large as their count squared. */
const MAX_CELLS = 20_000;

/** A JSON list of objects. */
export function Table({ text, fallback }: RendererProps): ReactNode {
  const rows = text.trimStart().startsWith("[") && parseExact(text);
  if (!Array.isArray(rows) || !rows.every((row) => row instanceof Map)) return fallback;
  const columns = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  if (columns.length === 0 || columns.length * rows.length > MAX_CELLS) return fallback;
  const classOf = (column: string): string | undefined =>
    rows[0]?.get(column) instanceof ExactNumber ? "relay-number" : undefined;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a wide table scrolls, and a keyboard must be able to scroll it.
    <div className="relay-table" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col" className={classOf(column)}>
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...rows.entries()].map(([position, row]) => (
            <tr key={position}>
              {columns.map((column) => (
                <td key={column} className={classOf(column)}>
                  <Marked text={cellText(row.get(column))} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function cellText(value: ExactJson = ""): string {
  return typeof value === "string" ? value : stringifyExact(value);
}
