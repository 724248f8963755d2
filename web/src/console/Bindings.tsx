import type { Schemas } from "fountain-sdk";
import { fountain, useApi, useMe } from "../lib/api";
import { adding, Delete, editing, Status } from "../ui/bits";
import { type Field, named } from "../ui/fields";
import { FormButton } from "../ui/Form";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

type Input = Schemas["SecretBindingInput"];

const shapes = [
  ["bearer", "Bearer token"],
  ["basic", "Basic authentication"],
  ["api_key", "A header of its own"],
  ["custom", "Several headers"],
  ["substitute", "Wherever the placeholder is"],
] as const;

const fields = (held: (name: string) => unknown): (Field | false)[] => [
  { name: "key", label: "Secret", required: true, placeholder: "STRIPE_KEY" },
  { name: "host", label: "Host", required: true, placeholder: "api.example.com", hint: "It may have a wildcard and a path." },
  { name: "auth_type", label: "Sent as", kind: "select", options: [...shapes] },
  held("auth_type") === "basic" && { name: "username", label: "User name" },
  held("auth_type") === "api_key" && { name: "header", label: "Header", placeholder: "X-Api-Key" },
  held("auth_type") === "api_key" && { name: "prefix", label: "Prefix" },
  held("auth_type") === "custom" && { name: "headers", label: "Headers", kind: "pairs", placeholder: "X-Token={{ STRIPE_KEY }}" },
  { name: "enabled", label: "Enabled", kind: "check" },
];

export function Bindings() {
  const presets = useApi("GET /api/secret-bindings/presets").data?.data.filter(({ usable }) => usable) ?? [];
  const create = (body: Input) => fountain.call("POST /api/secret-bindings", { body });
  return (
    <Page
      title="Secret bindings"
      about="A bound secret never enters the sandbox. The server adds it to requests for its host. GitHub tokens and model keys are bound already."
      actions={
        <>
          <FormButton<{ preset: string; key: string }>
            button={{ label: "From a preset" }}
            fields={(held) => [
              { name: "preset", label: "Service", kind: "select", options: named(presets) },
              { name: "key", label: "Secret", placeholder: (presets.find(({ id }) => id === held("preset")) ?? presets[0])?.suggested_key ?? "" },
            ]}
            submit={({ preset, key }) => {
              const { host, auth_type, header, headers, prefix, username, suggested_key } = presets.find(({ id }) => id === preset) ?? {};
              return create({ key: key || (suggested_key ?? ""), host, auth_type, header, headers, prefix, username });
            }}
          />
          <FormButton button={adding("New binding")} fields={fields} stored={{ enabled: true }} submit={create} />
        </>
      }
    >
      {useMe()?.brokered === false && <p className="notice">The broker is off on this server, so bindings have no effect.</p>}
      <Table
        of={useApi("GET /api/secret-bindings")}
        empty="No bindings yet. A secret without one arrives in the sandbox as it is."
        columns={{
          Secret: ({ key }) => <code>{key}</code>,
          Host: ({ host }) => host,
          "Sent as": ({ auth_type }) => shapes.find(([shape]) => shape === auth_type)?.[1],
          Status: ({ enabled }) => <Status status={enabled ? "enabled" : "off"} />,
        }}
        actions={({ id, ...binding }) => (
          <>
            <FormButton<Input> button={editing} fields={fields} stored={binding} submit={(body) => fountain.call("PATCH /api/secret-bindings/{id}", { id, body })} />
            <Delete confirm={`Without a binding, ${binding.key} arrives in sandboxes as it is.`} run={() => fountain.call("DELETE /api/secret-bindings/{id}", { id })} />
          </>
        )}
      />
    </Page>
  );
}
