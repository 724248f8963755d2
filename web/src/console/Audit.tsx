import { useEffect, useState } from "react";
import { useApi } from "../lib/api";
import { dateTime } from "../lib/format";
import { setQuery, useLocation } from "../lib/router";
import { Button } from "../ui/Button";
import type { Field } from "../ui/fields";
import { Input } from "../ui/Input";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

const filters: Field[] = [
  { name: "action_prefix", label: "Action starts with", options: ["conversation.", "agent.", "sandbox.", "api_key.", "team.", "vault.", "environment."] },
  { name: "resource_type", label: "Resource", options: ["conversation", "agent", "sandbox", "api_key", "vault", "environment"] },
  { name: "since", label: "From", kind: "date" },
  { name: "until", label: "To", kind: "date" },
];

export function Audit() {
  const { action_prefix, resource_type, since, until, before } = Object.fromEntries(useLocation().query) as Record<string, string | undefined>;
  const held: Record<string, string | undefined> = { action_prefix, resource_type, since, until };
  const at = (day: string | undefined, time: string) => (day?.length === 10 ? `${day}T${time}Z` : day);
  const trail = useApi("GET /api/audit", {
    query: { action_prefix, resource_type, since: at(since, "00:00:00"), until: at(until, "23:59:59"), before: Number(before) || undefined, limit: 50 },
  });
  const older = trail.data?.meta.has_more && trail.data.meta.next_cursor;
  return (
    <Page title="Audit trail" about="Every write to your account. The address holds the filters, so you can share it. Days are in UTC.">
      <div className="field-row">
        {filters.map((field) => (
          <Filter key={field.name} field={field} value={held[field.name] ?? ""} />
        ))}
      </div>
      <Table
        of={trail}
        empty="Nothing matches."
        columns={{
          Action: (event) => <><code>{event.action}</code><small>{Object.entries(event.metadata).map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ")}</small></>,
          Resource: (event) => <>{event.resource_type}<small>{event.resource_id?.slice(0, 8)}</small></>,
          By: (event) => <>{event.actor}<small>{event.request_ip}</small></>,
          When: (event) => <span className="unbroken">{dateTime(event.inserted_at)}</span>,
        }}
      />
      <div className="actions">
        {before && <Button label="Newest" onClick={() => setQuery({ before: undefined })} />}
        {older && <Button label="Older" onClick={() => setQuery({ before: `${older}` })} />}
      </div>
    </Page>
  );
}

/** Holds its own text, since the address changes a moment after each key. */
function Filter({ field, value }: { field: Field; value: string }) {
  const [typed, setTyped] = useState(value);
  useEffect(() => setTyped(value), [value]);
  const change = (text: unknown) => {
    setTyped(text as string);
    setQuery({ [field.name]: text as string, before: undefined });
  };
  return <Input field={field} value={typed} onChange={change} />;
}
