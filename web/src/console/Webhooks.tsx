import type { Schemas } from "fountain-sdk";
import { RefreshCw } from "lucide-react";
import { useState } from "react";
import { fountain, useApi } from "../lib/api";
import { duration } from "../lib/format";
import { adding, Delete, editing, ShownOnce, Status, Time } from "../ui/bits";
import { Action } from "../ui/Button";
import type { Field } from "../ui/fields";
import { FormButton } from "../ui/Form";
import { Page, Section } from "../ui/Page";
import { Table } from "../ui/Table";

type Input = Schemas["WebhookInput"];

const fields: Field[] = [
  { name: "url", label: "URL", required: true, placeholder: "https://example.com/hooks/fountain" },
  { name: "description", label: "Description" },
  { name: "event_types", label: "Events", kind: "lines", hint: "One to a line: a type, a family such as conversation.turn.*, or *." },
];

export function Webhooks({ id: openId }: { id?: string }) {
  const list = useApi("GET /api/webhooks");
  const [secret, setSecret] = useState<string>();
  const open = list.data?.data.find(({ id }) => id === openId);
  const create = async (body: Input) => setSecret((await fountain.call("POST /api/webhooks", { body })).secret);
  return (
    <Page
      title="Webhooks"
      about="Signed requests to your own service when something happens, retried for a day."
      actions={<FormButton button={adding("New webhook")} fields={fields} stored={{ event_types: ["conversation.turn.*"] }} submit={create} />}
    >
      <Table
        of={list}
        empty="No webhooks yet."
        columns={{
          URL: (hook) => <><a href={`#/webhooks/${hook.id}`}>{hook.url}</a><small>{hook.description}</small></>,
          Events: (hook) => hook.event_types.join(", "),
          Status: (hook) => <><Status status={hook.status} /><small>{hook.disabled_reason}</small></>,
        }}
        actions={({ id, ...hook }) => (
          <>
            <FormButton<Input>
              button={editing}
              fields={[...fields, { name: "status", label: "Status", kind: "select", options: ["active", "disabled"] }]}
              stored={hook}
              submit={(body) => fountain.call("PATCH /api/webhooks/{id}", { id, body })}
            />
            <Delete confirm="It is deleted, with its deliveries." run={() => fountain.call("DELETE /api/webhooks/{id}", { id })} />
          </>
        )}
      />
      {open && <Deliveries hook={open} onSecret={setSecret} />}
      <ShownOnce title="Its signing secret" secret={secret} onClose={() => setSecret(undefined)} />
    </Page>
  );
}

function Deliveries({ hook: { id, url }, onSecret }: { hook: Schemas["Webhook"]; onSecret: (secret: string) => void }) {
  const deliveries = useApi("GET /api/webhooks/{id}/deliveries", { id });
  return (
    <Section
      title="Deliveries"
      about={url}
      actions={
        <>
          <Action label="Refresh" icon={RefreshCw} bare run={() => deliveries.mutate()} />
          <Action label="Send a test" done="A test is on its way." run={() => fountain.call("POST /api/webhooks/{id}/test", { id })} />
          <Action label="Rotate the secret" confirm="The old secret stops signing at once." run={async () => onSecret((await fountain.call("POST /api/webhooks/{id}/rotate-secret", { id })).secret)} />
        </>
      }
    >
      <Table
        of={deliveries}
        empty="Nothing has been sent yet."
        columns={{
          Event: (one) => <><code>{one.event_type}</code><small>{one.error ?? one.response_body?.slice(0, 200)}</small></>,
          Result: ({ status_code: code }) => <Status status={code && code < 300 ? "delivered" : "failed"} label={`${code ?? "no answer"}`} />,
          Try: (one) => `${one.attempt}, in ${duration(one.duration_ms)}`,
          When: (one) => <Time at={one.inserted_at} />,
        }}
        actions={(one) => <Action label="Redeliver" tone="quiet" done="It is on its way." run={() => fountain.call("POST /api/webhooks/{id}/deliveries/{delivery_id}/redeliver", { id, delivery_id: one.id })} />}
      />
    </Section>
  );
}
