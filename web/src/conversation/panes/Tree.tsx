import type { Schemas } from "fountain-sdk";
import { useAgents, useApi } from "../../lib/api";
import { count, nameIn } from "../../lib/format";
import { Status } from "../../ui/bits";
import { Await } from "../../ui/Page";

type Node = Schemas["TreeNode"];

/** The agents that started agents, drawn as boxes and lines, with the budgets that bind them. */
export function Tree({ id }: { id: string }) {
  const tree = useApi("GET /api/conversations/{id}/tree", { id });
  const budgets = useApi("GET /api/conversations/{id}/budgets", { id }).data?.data ?? [];
  const agents = useAgents();
  const branches = (all: Node[], nodes: Node[]) =>
    nodes.length > 0 && (
      <ul>
        {nodes.map((node) => (
          <li key={node.id}>
            <a href={`#/c/${node.id}?pane=tree`} aria-current={node.id === id ? "page" : undefined}>
              <strong className="clip">{node.title ?? nameIn(agents, node.agent_id) ?? "Conversation"}</strong>
              <Status status={node.status} />
            </a>
            {branches(all, all.filter(({ parent_id }) => parent_id === node.id))}
          </li>
        ))}
      </ul>
    );
  return (
    <div className="tree">
      <Await of={tree}>{({ data }) => branches(data, data.filter(({ parent_id }) => !parent_id))}</Await>
      {tree.data?.data.length === 1 && <p className="note">It has started no other agent.</p>}
      {budgets.flatMap(({ conversation_id, limit, used }) =>
        (Object.keys(limit) as (keyof typeof limit)[]).map((name) => (
          <label key={conversation_id + name}>
            {count(used[name] ?? 0)} of {count(limit[name] ?? 0)} {name}
            <progress value={used[name] ?? 0} max={limit[name]} />
          </label>
        )),
      )}
    </div>
  );
}
