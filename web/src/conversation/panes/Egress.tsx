import { RefreshCw } from "lucide-react";
import { useApi } from "../../lib/api";
import { Status, Time } from "../../ui/bits";
import { Action } from "../../ui/Button";
import { Table } from "../../ui/Table";

export function Egress({ id }: { id: string }) {
  const log = useApi("GET /api/conversations/{id}/egress", { id, query: { limit: 200 } });
  return (
    <>
      <div className="toolbar">
        <span className="clip muted">The newest requests that were brokered or refused</span>
        <Action label="Refresh" icon={RefreshCw} bare tone="quiet" run={() => log.mutate()} />
      </div>
      <Table
        of={log}
        empty="Nothing has been brokered or refused."
        columns={{
          Request: (row) => (
            <>
              <code>{row.method} {row.host}{row.path}</code>
              <small>{row.error ?? row.credential_keys.join(", ")}</small>
            </>
          ),
          Result: (row) => <Status status={row.error || (row.status ?? 0) >= 400 ? "failed" : "done"} label={`${row.status ?? "refused"}`} />,
          When: (row) => <Time at={row.at} />,
        }}
      />
    </>
  );
}
