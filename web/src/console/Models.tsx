import type { Schemas } from "fountain-sdk";
import { fountain, useApi } from "../lib/api";
import { providers } from "../lib/providers";
import { Delete, editing, Status } from "../ui/bits";
import { Action } from "../ui/Button";
import type { Field } from "../ui/fields";
import { FormButton } from "../ui/Form";
import { Page, Section } from "../ui/Page";
import { Table } from "../ui/Table";

type Endpoint = Schemas["ModelEndpointInput"];

const protocols = [["anthropic", "Anthropic Messages"], ["openai_responses", "OpenAI Responses"], ["openai_chat", "OpenAI Chat Completions"], ["gemini", "Gemini"]] as const;

const endpointFields: Field[] = [
  { name: "name", label: "Name", required: true },
  { name: "base_url", label: "Base URL", required: true, placeholder: "https://gateway.example.com/v1" },
  { name: "protocol", label: "Protocol", kind: "select", options: [...protocols] },
  { name: "api_key", label: "Key", kind: "password", hint: "Left blank, any that is stored stays." },
  { name: "headers", label: "Headers", kind: "pairs", hint: "Left blank, any that are stored stay.", advanced: true },
];

/** The key and the headers cannot be read back, so a blank one is no change. */
const keeping = ({ api_key, headers = {}, ...rest }: Endpoint): Endpoint => ({ ...rest, api_key: api_key || undefined, headers: Object.keys(headers).length > 0 ? headers : undefined });

export function Models() {
  const labelOf = (provider: string) => providers[provider]?.label ?? provider;
  return (
    <Page title="Models" about="The credentials that your agents' models are called with. Sandboxes hold only a placeholder.">
      <Table
        of={useApi("GET /api/account/inference-credentials")}
        empty=""
        columns={{ Credential: ({ provider }) => labelOf(provider), Status: ({ set }) => <Status status={set ? "set" : "not set"} /> }}
        actions={({ provider, set }) => (
          <>
            <FormButton<Schemas["InferenceCredentialInput"]>
              button={{ label: set ? "Replace" : "Set", tone: "quiet" }}
              title={labelOf(provider)}
              stored={{ validate: true }}
              fields={[{ name: "value", label: "Value", kind: "password", required: true }, { name: "validate", label: "Validate it with the provider", kind: "check" }]}
              submit={(body) => fountain.call("PUT /api/account/inference-credentials/{provider}", { provider, body })}
            />
            {set && <Delete confirm="Agents that need it can no longer run." run={() => fountain.call("DELETE /api/account/inference-credentials/{provider}", { provider })} />}
          </>
        )}
      />
      <Section
        title="Model endpoints"
        about="A gateway or a model server of your own, which an agent can use instead of its vendor."
        actions={<FormButton<Endpoint> button={{ label: "Add an endpoint" }} fields={endpointFields} submit={(body) => fountain.call("POST /api/model-endpoints", { body: keeping(body) })} />}
      >
        <Table
          of={useApi("GET /api/model-endpoints")}
          empty="No endpoints yet."
          columns={{ Name: ({ name }) => name, URL: ({ base_url }) => <code>{base_url}</code>, Protocol: ({ protocol }) => protocols.find(([id]) => id === protocol)?.[1] }}
          actions={({ id, ...endpoint }) => (
            <>
              <Action label="Check" tone="quiet" done="It answers." run={() => fountain.call("POST /api/model-endpoints/{id}/check", { id })} />
              <FormButton<Endpoint> button={editing} fields={endpointFields} stored={endpoint} submit={(body) => fountain.call("PATCH /api/model-endpoints/{id}", { id, body: keeping(body) })} />
              <Delete confirm={`${endpoint.name} is deleted.`} run={() => fountain.call("DELETE /api/model-endpoints/{id}", { id })} />
            </>
          )}
        />
      </Section>
    </Page>
  );
}
