import type { Schemas } from "fountain-sdk";
import { fountain, useApi, useCatalog } from "../lib/api";
import { bytes } from "../lib/format";
import { navigate } from "../lib/router";
import { adding, Delete, Status, Time } from "../ui/bits";
import type { Field } from "../ui/fields";
import { Form, FormButton } from "../ui/Form";
import { Await, Page, Section } from "../ui/Page";
import { Table } from "../ui/Table";
import { toast } from "../ui/toast";
import { Secrets } from "./Secrets";

type Input = Schemas["EnvironmentInput"];

const nameField: Field = { name: "name", label: "Name", required: true };

export function Environments({ id }: { id?: string }) {
  const list = useApi("GET /api/environments");
  if (id) return <Environment key={id} id={id} />;
  const create = async (input: Input) => navigate(`/environments/${(await fountain.environments.create(input)).id}`);
  return (
    <Page title="Environments" about="What a sandbox starts with: packages, repositories, scripts and a network policy. Each is built once." actions={<FormButton button={adding("New environment")} fields={[nameField]} submit={create} />}>
      <Table
        of={list}
        empty="No environments yet. Without one, a sandbox has the server's own programs and the public internet."
        columns={{
          Name: (one) => <a href={`#/environments/${one.id}`}>{one.name}</a>,
          Repositories: (one) => one.repositories.length,
          Network: (one) => one.networking_type,
          Secrets: (one) => one.secret_count,
          Agents: (one) => one.agent_count,
        }}
        actions={(one) => <Delete confirm={`${one.name} and its secrets are deleted.`} run={() => fountain.environments.delete(one.id)} />}
      />
    </Page>
  );
}

function useFields() {
  const managers = useCatalog()?.package_managers ?? [];
  const repository = [
    { name: "url", label: "URL", required: true, placeholder: "https://github.com/you/app" },
    { name: "mount_path", label: "Path", required: true, placeholder: "/home/sprite/app" },
    { name: "ref", label: "Ref" },
    { name: "secret_key", label: "Token's secret" },
  ];
  return (held: (name: string) => unknown): (Field | false)[] => [
    nameField,
    { name: "repositories", label: "Repositories", kind: "rows", columns: repository, placeholder: "Add a repository" },
    ...managers.map((name): Field => ({ name: `packages.${name}`, label: `${name} packages`, kind: "lines", placeholder: "One to a line" })),
    { name: "setup_script", label: "Setup script", kind: "code", hint: "Runs once. Later sandboxes start from its result." },
    { name: "start_script", label: "Start script", kind: "code", hint: "Runs at each start and wake, for services." },
    { name: "env_vars", label: "Variables", kind: "pairs", placeholder: "NAME=value" },
    { name: "networking_type", label: "Network", kind: "select", options: [["unrestricted", "The public internet"], ["limited", "Only the hosts that I list"]] },
    held("networking_type") === "limited" && { name: "networking_config.allowed_hosts", label: "Allowed hosts", kind: "lines", placeholder: "*.github.com" },
    { name: "image", label: "Image", placeholder: "debian:12", advanced: true },
    { name: "refresh_script", label: "Refresh script", kind: "code", hint: "Runs instead of a rebuild when a repository has moved.", advanced: true },
    { name: "setup_timeout_seconds", label: "Seconds that a script may take", kind: "number", advanced: true },
  ];
}

function Environment({ id }: { id: string }) {
  const loaded = useApi("GET /api/environments/{id}", { id });
  const fields = useFields();
  return (
    <Page title={loaded.data?.data.name ?? "Environment"} about={<a href="#/environments">All environments</a>}>
      <Await of={loaded}>
        {({ data }) => <div className="card"><Form<Input> fields={fields} stored={data} submit={(input) => fountain.environments.update(id, input).then(() => toast("Saved."))} /></div>}
      </Await>
      <Secrets
        of={useApi("GET /api/environments/{id}/secrets", { id })}
        set={({ key = "", value = "" }) => fountain.environments.secrets.set(id, key, value)}
        remove={(key) => fountain.environments.secrets.delete(id, key)}
      />
      <Section title="Cached builds">
        <Table
          of={useApi("GET /api/environments/{id}/layers", { id })}
          empty="Nothing is cached. The first launch builds it."
          columns={{ Step: (layer) => layer.kind, Status: (layer) => <Status status={layer.status} />, Size: (layer) => bytes(layer.size_bytes), Used: (layer) => <Time at={layer.last_used_at} /> }}
          actions={(layer) => <Delete label="Drop" confirm="The next launch builds this step again." run={() => fountain.call("DELETE /api/layers/{id}", { id: layer.id })} />}
        />
      </Section>
    </Page>
  );
}
