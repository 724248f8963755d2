import type { ReactNode } from "react";
import type { Loaded } from "../lib/api";
import { Await, Empty } from "./Page";

interface Props<Row> {
  of: Loaded<{ data: Row[] }>;
  /** Each column's heading, and what it shows of a row. */
  columns: Record<string, (row: Row) => ReactNode>;
  actions?: (row: Row) => ReactNode;
  empty: ReactNode;
}

export function Table<Row extends object>({ of, columns, actions, empty }: Props<Row>) {
  const cells = (row: Row) => Object.entries(columns).map(([heading, show]) => <td key={heading} data-heading={heading}>{show(row)}</td>);
  return (
    <Await of={of}>
      {({ data: rows }) =>
        rows.length === 0 ? (
          <Empty>{empty}</Empty>
        ) : (
          <table className="table">
            <thead>
              <tr>
                {Object.keys(columns).map((heading) => <th key={heading}>{heading}</th>)}
                {actions && <th><span className="unseen">Actions</span></th>}
              </tr>
            </thead>
            <tbody>
              {rows.map((row, i) => (
                <tr key={"id" in row ? (row.id as string) : i}>
                  {cells(row)}
                  {actions && <td><div className="actions">{actions(row)}</div></td>}
                </tr>
              ))}
            </tbody>
          </table>
        )
      }
    </Await>
  );
}
