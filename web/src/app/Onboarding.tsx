import type { Schemas } from "fountain-sdk";
import { Check } from "lucide-react";
import { type ReactNode, useState } from "react";
import { fountain, useCatalog } from "../lib/api";
import { providers } from "../lib/providers";
import { navigate } from "../lib/router";
import { Action } from "../ui/Button";
import { Form } from "../ui/Form";
import { Page } from "../ui/Page";

async function finish(then: string): Promise<void> {
  await fountain.call("POST /api/account/onboarding/complete");
  navigate(then);
}

export default function Onboarding() {
  const [runtime, setRuntime] = useState<string>();
  const [agent, setAgent] = useState<Schemas["Agent"]>();
  const models = useCatalog()?.models[runtime ?? ""] ?? [];
  const at = agent ? 3 : runtime ? 2 : 1;
  return (
    <Page title="Welcome to Fountain" about="Three steps, and an agent is working on a machine of its own." actions={<Action label="Skip" tone="quiet" run={() => finish("/c")} />}>
      <ol className="steps">
        <Step number={1} at={at} title="Add a model key">
          <Form<{ provider: string; value: string; validate: boolean }>
            submitLabel="Continue"
            stored={{ validate: true }}
            fields={[
              { name: "provider", label: "Provider", kind: "select", options: Object.entries(providers).map(([id, { label }]) => [id, label]) },
              { name: "value", label: "Key", kind: "password", required: true, hint: "It is stored encrypted. Agents use it without being able to read it." },
              { name: "validate", label: "Validate it with the provider", kind: "check" },
            ]}
            submit={async ({ provider, ...body }) => {
              await fountain.call("PUT /api/account/inference-credentials/{provider}", { provider, body });
              setRuntime(providers[provider]?.runtime);
            }}
          />
          <button type="button" className="link" onClick={() => setRuntime("shell")}>
            No key yet? Try a sandbox that runs shell commands.
          </button>
        </Step>
        <Step number={2} at={at} title="Make an agent">
          <Form<Schemas["AgentInput"]>
            submitLabel="Continue"
            stored={{ name: runtime === "shell" ? "shell" : "engineer", model: models[0] }}
            fields={[
              { name: "name", label: "Name", required: true },
              runtime !== "shell" && { name: "model", label: "Model", options: models, required: true },
              runtime !== "shell" && { name: "system", label: "Instructions", kind: "prose", placeholder: "Optional. How should it work?" },
            ]}
            submit={async (input) => setAgent(await fountain.agents.create({ ...input, runtime }))}
          />
        </Step>
        <Step number={3} at={at} title="Give it something to do">
          <Form<{ prompt: string }>
            submitLabel="Start"
            stored={{ prompt: runtime === "shell" ? "uname -a; ls /" : "Look around this machine, and tell me which languages and tools it has." }}
            fields={[{ name: "prompt", label: "Prompt", kind: "prose", required: true }]}
            submit={async ({ prompt }) => finish(`/c/${(await fountain.launch(prompt, { agent: agent?.id ?? "" })).conversation.id}`)}
          />
        </Step>
      </ol>
    </Page>
  );
}

function Step({ number, at, title, children }: { number: number; at: number; title: string; children: ReactNode }) {
  return (
    <li aria-current={number === at ? "step" : undefined}>
      <h2>
        <span className="step-number">{number < at ? <Check size={14} aria-label="Done" /> : number}</span>
        {title}
      </h2>
      {number === at && children}
    </li>
  );
}
