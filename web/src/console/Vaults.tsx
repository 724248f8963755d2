import type { Schemas } from "fountain-sdk";
import { fountain, useApi } from "../lib/api";
import { navigate } from "../lib/router";
import { adding, Delete, editing } from "../ui/bits";
import { FormButton } from "../ui/Form";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { Secrets } from "./Secrets";

type Input = Schemas["VaultInput"];

const fields = [
  { name: "name", label: "Name", required: true },
  { name: "description", label: "Description" },
];

export function Vaults({ id }: { id?: string }) {
  const list = useApi("GET /api/vaults");
  if (id) return <Vault id={id} name={list.data?.data.find((vault) => vault.id === id)?.name} />;
  const create = async (input: Input) => navigate(`/vaults/${(await fountain.vaults.create(input)).id}`);
  return (
    <Page title="Vaults" about="A set of secrets that you attach when you start a conversation. They win over the environment's." actions={<FormButton button={adding("New vault")} fields={fields} submit={create} />}>
      <Table
        of={list}
        empty="No vaults yet."
        columns={{ Name: (vault) => <><a href={`#/vaults/${vault.id}`}>{vault.name}</a><small>{vault.description}</small></>, Secrets: (vault) => vault.secret_count }}
        actions={(vault) => (
          <>
            <FormButton<Input> button={editing} title={`Edit ${vault.name}`} fields={fields} stored={vault} submit={(input) => fountain.vaults.update(vault.id, input)} />
            <Delete confirm={`${vault.name} and its secrets are deleted.`} run={() => fountain.vaults.delete(vault.id)} />
          </>
        )}
      />
    </Page>
  );
}

function Vault({ id, name = "Vault" }: { id: string; name?: string }) {
  return (
    <Page title={name} about={<a href="#/vaults">All vaults</a>}>
      <Secrets
        expiring
        of={useApi("GET /api/vaults/{id}/secrets", { id })}
        set={(body) => fountain.call("POST /api/vaults/{id}/secrets", { id, body })}
        remove={(key) => fountain.vaults.secrets.delete(id, key)}
      />
    </Page>
  );
}
