import { fountain, useAgents, useApi } from "../lib/api";
import { nameIn } from "../lib/format";
import { Status, Time } from "../ui/bits";
import { Action } from "../ui/Button";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

export function Sandboxes() {
  const agents = useAgents();
  return (
    <Page title="Sandboxes" about="The machines that your conversations run on. An idle one is suspended, and the next prompt wakes it.">
      <Table
        of={useApi("GET /api/sandboxes", { query: { status: "pending,starting,ready,suspended" } })}
        empty="No sandboxes. Each conversation gets one when it starts."
        columns={{
          Agent: (sandbox) => <>{nameIn(agents, sandbox.agent_id) ?? "Deleted"}<small>{sandbox.provider} · {sandbox.mode}</small></>,
          Status: (sandbox) => <Status status={sandbox.status} />,
          Conversations: (sandbox) => sandbox.conversations.slice(-3).map((c) => <div key={c.id}><a href={`#/c/${c.id}`}>{c.title ?? c.id.slice(0, 8)}</a></div>),
          Made: (sandbox) => <Time at={sandbox.inserted_at} />,
        }}
        actions={({ id, mode }) =>
          mode === "persistent" && <Action label="Reset" tone="quiet" confirm="Its files are destroyed. Its conversations stay, and get a clean one." run={() => fountain.resetSandbox(id)} />
        }
      />
    </Page>
  );
}
