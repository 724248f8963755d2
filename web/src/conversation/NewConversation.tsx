import { useState } from "react";
import { fountain, useAgents, useEnvironments, useVaults } from "../lib/api";
import { navigate } from "../lib/router";
import { named, optional } from "../ui/fields";
import { Input } from "../ui/Input";
import { Empty, Loading, useTitle } from "../ui/Page";
import { Composer } from "./Composer";

export function NewConversation({ focused }: { focused: boolean }) {
  const [agents, environments, vaults] = [useAgents(), useEnvironments(), useVaults()];
  const [chosen, setChosen] = useState({ agent: localStorage.getItem("agent") ?? "", environment: "", vault: "" });
  useTitle("New conversation");
  if (!agents) return <Loading />;
  const agent = (agents.find(({ id }) => id === chosen.agent) ?? agents[0])?.id;
  if (!agent) return <Empty>A conversation needs an agent. <a href="#/welcome">Make your first one.</a></Empty>;

  const select = (name: keyof typeof chosen, label: string, options: (readonly [string, string])[]) => (
    <Input field={{ name, label, kind: "select", options }} value={{ ...chosen, agent }[name]} onChange={(value) => setChosen({ ...chosen, [name]: value })} />
  );
  return (
    <div className="start">
      <h1>What should an agent do?</h1>
      <Composer
        key={String(focused)}
        draftKey="new"
        placeholder="Describe the task. It gets a machine of its own."
        sendLabel="Start"
        autoFocus={focused}
        send={async (prompt, images) => {
          localStorage.setItem("agent", agent);
          const { conversation } = await fountain.launch(prompt, { ...chosen, agent, images, queue: true });
          navigate(`/c/${conversation.id}`);
        }}
      />
      <div className="field-row">
        {select("agent", "Agent", named(agents))}
        {select("environment", "Environment", optional("The agent's own", environments))}
        {select("vault", "Vault", optional("None", vaults))}
      </div>
    </div>
  );
}
