import { useState } from "react";
import { fountain, useApi } from "../lib/api";
import { adding, Delete, ShownOnce, Time } from "../ui/bits";
import { FormButton } from "../ui/Form";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

export function Keys() {
  const [secret, setSecret] = useState<string>();
  const create = async (body: { name: string }) => setSecret((await fountain.call("POST /api/auth/api-keys", { body })).key);
  return (
    <Page
      title="API keys"
      about={<>For the command line, the SDKs and <a href="/api/docs">the API</a>.</>}
      actions={<FormButton button={adding("New key")} fields={[{ name: "name", label: "Name", required: true, placeholder: "Where it is used" }]} submit={create} />}
    >
      <Table
        of={useApi("GET /api/auth/api-keys")}
        empty="No keys yet."
        columns={{
          Name: (key) => <>{key.name}<small>{key.scopes.includes("sprite") && "A sandbox's token"}</small></>,
          Key: (key) => <code>{key.prefix}…</code>,
          Used: (key) => <Time at={key.last_used_at} />,
          Expires: (key) => <Time at={key.expires_at} />,
        }}
        actions={({ id, name }) => <Delete label="Revoke" confirm={`${name} stops working at once.`} run={() => fountain.call("DELETE /api/auth/api-keys/{id}", { id })} />}
      />
      <ShownOnce title="Your new key" secret={secret} onClose={() => setSecret(undefined)} />
    </Page>
  );
}
