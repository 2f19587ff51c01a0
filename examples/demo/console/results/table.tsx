import type { ReactNode } from "react";
import { asText, type JsonObject } from "../json.ts";
import { Marked } from "./marked.tsx";

export function Table({ rows }: { rows: JsonObject[] }): ReactNode {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const classOf = (column: string): string => (typeof rows[0]?.[column] === "number" ? "number" : "");
  return (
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
                <Marked text={asText(row[column])} />
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
