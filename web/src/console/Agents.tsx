import type { Schemas } from "fountain-sdk";
import { ImageIcon } from "lucide-react";
import { fountain, useApi, useCatalog, useEnvironments, useVaults } from "../lib/api";
import { nameIn } from "../lib/format";
import { adding, Avatar, Delete, editing } from "../ui/bits";
import { type Field, named, optional } from "../ui/fields";
import { FormButton } from "../ui/Form";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

type Input = Schemas["AgentInput"];

function useAgentFields() {
  const [catalog, environments, vaults] = [useCatalog(), useEnvironments(), useVaults()];
  const endpoints = useApi("GET /api/model-endpoints").data?.data;
  return (held: (name: string) => unknown): (Field | false)[] => {
    const runtime = (held("runtime") as string | undefined) ?? catalog?.runtimes[0] ?? "";
    const models = catalog?.models[runtime] ?? [];
    const more = (field: Field): Field => ({ ...field, advanced: true });
    return [
      { name: "name", label: "Name", required: true },
      { name: "description", label: "Description", placeholder: "What it is for. Teammates find each other by this." },
      { name: "runtime", label: "Runtime", kind: "select", options: catalog?.runtimes },
      models.length > 0 && { name: "model", label: "Model", options: models, placeholder: models[0] },
      runtime === "acp" && { name: "runtime_command", label: "Adapter command", hint: "A shell line that speaks the Agent Client Protocol." },
      runtime !== "shell" && { name: "system", label: "Instructions", kind: "prose" },
      { name: "environment_id", label: "Environment", kind: "select", options: optional("None", environments), blank: null },
      runtime !== "shell" && {
        name: "permission_policy",
        label: "Permission policy",
        kind: "pairs",
        placeholder: "execute=ask",
        hint: "A tool's kind, its title or default, and auto_allow, ask or auto_deny. By default all is allowed.",
      },
      more({ name: "sandbox_mode", label: "Sandbox", kind: "select", options: [["ephemeral", "One for each conversation"], ["persistent", "One that it keeps"]] }),
      more({ name: "sandbox_provider", label: "Sandbox provider", kind: "select", blank: null, options: [["", "The server's default"], ...(catalog?.sandbox_providers.enabled ?? [])] }),
      models.length > 0 && more({ name: "model_endpoint_id", label: "Model endpoint", kind: "select", options: optional("The vendor", endpoints), blank: null }),
      more({ name: "check_script", label: "Check script", kind: "code", hint: "Runs after each turn, and fails the turn if it fails." }),
      more({ name: "budget.tokens", label: "Budget of tokens", kind: "number" }),
      more({ name: "budget.seconds", label: "Budget of seconds", kind: "number" }),
      more({ name: "budget.conversations", label: "Budget of conversations", kind: "number", hint: "Budgets cover the agents that it starts, too." }),
      more({ name: "skills", label: "Skills", kind: "json", placeholder: '[{"source": "owner/repo"}]' }),
      more({ name: "mcp_servers", label: "MCP servers", kind: "json", placeholder: '{"docs": {"url": "https://example.com/mcp"}}' }),
      more({ name: "allowed_vault_ids", label: "Vaults that it may be given", kind: "several", options: named(vaults), blank: null }),
      more({ name: "allowed_environment_ids", label: "Environments that it may be given", kind: "several", options: named(environments), blank: null }),
      more({ name: "spawn_vault_ids", label: "Vaults that it may give its children", kind: "several", options: named(vaults) }),
    ];
  };
}

export function Agents() {
  const [fields, environments] = [useAgentFields(), useEnvironments()];
  return (
    <Page
      title="Agents"
      about="An agent is a runtime, a model and the instructions that it works under."
      actions={<FormButton<Input> button={adding("New agent")} fields={fields} submit={(input) => fountain.agents.create(input)} />}
    >
      <Table
        of={useApi("GET /api/agents")}
        empty={<>No agents yet. <a href="#/welcome">Make one in three steps.</a></>}
        columns={{
          Name: (agent) => <span className="line"><Avatar agent={agent} /><span><strong>{agent.name}</strong><small>{agent.description}</small></span></span>,
          Runtime: (agent) => <>{agent.runtime}<small>{agent.model}</small></>,
          Environment: (agent) => nameIn(environments, agent.environment_id) ?? "None",
          Conversations: (agent) => agent.conversation_count,
        }}
        actions={(agent) => (
          <>
            <AvatarButton agent={agent} />
            <FormButton<Input> button={editing} title={`Edit ${agent.name}`} fields={fields} stored={agent} submit={(input) => fountain.agents.update(agent.id, input)} />
            <Delete confirm={`${agent.name} is deleted. Its conversations' transcripts stay.`} run={() => fountain.agents.delete(agent.id)} />
          </>
        )}
      />
    </Page>
  );
}

function AvatarButton({ agent }: { agent: Schemas["Agent"] }) {
  const choices = useCatalog()?.avatar;
  return (
    <FormButton<{ how: string; image?: Schemas["Image"]; base: string; mood: string }>
      button={{ ...editing, label: "Avatar", icon: ImageIcon }}
      fields={(held) => [
        { name: "how", label: "Picture", kind: "select", options: [["upload", "Upload one"], ["generate", "Generate one, with your OpenAI key"], ["none", "None"]] },
        (held("how") ?? "upload") === "upload" && { name: "image", label: "Image", kind: "image", required: true },
        held("how") === "generate" && { name: "base", label: "Character", kind: "select", options: choices?.bases },
        held("how") === "generate" && { name: "mood", label: "Mood", kind: "select", options: choices?.moods },
      ]}
      submit={async ({ how, image, base, mood }) => {
        if (how === "none") return fountain.call("DELETE /api/agents/{id}/avatar", { id: agent.id });
        const body = image ?? (await fountain.data("POST /api/avatars/generate", { body: { base, mood } }));
        return fountain.request("PUT", `/api/agents/${agent.id}/avatar`, { body });
      }}
    />
  );
}
