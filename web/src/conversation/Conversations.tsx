import type { Schemas } from "fountain-sdk";
import { CircleStop, GitFork, SquarePen } from "lucide-react";
import { useState } from "react";
import { fountain, useAgents, useApi } from "../lib/api";
import { count, nameIn, titleOf } from "../lib/format";
import { navigate } from "../lib/router";
import { Delete, Dot, Status, Time } from "../ui/bits";
import { Action, Button } from "../ui/Button";
import { Await, Empty } from "../ui/Page";
import { NewConversation } from "./NewConversation";
import { Thread } from "./Thread";

export function Conversations({ id }: { id?: string }) {
  return (
    <div className={`split ${id ? "opened" : ""}`}>
      <section className="list" aria-label="Conversations">
        <header className="bar">
          <h2>Conversations</h2>
          <a className="button quiet bare" href="#/c/new" aria-label="New conversation" title="New conversation"><SquarePen size={16} /></a>
        </header>
        <div className="entries"><Entries openId={id} /></div>
      </section>
      {id && id !== "new" ? <OpenConversation key={id} id={id} /> : <NewConversation focused={id === "new"} />}
    </div>
  );
}

/** One page of the list, and on demand the next. */
function Entries({ openId, cursor }: { openId?: string; cursor?: string }) {
  const page = useApi("GET /api/conversations", { query: { roots_only: true, limit: 50, cursor } });
  const agents = useAgents();
  const [more, setMore] = useState(false);
  return (
    <Await of={page}>
      {({ data, meta }) => (
        <>
          {data.length === 0 && !cursor && <Empty>No conversations yet. <a href="#/c/new">Start one.</a></Empty>}
          {data.map((c) => (
            <a key={c.id} href={`#/c/${c.id}`} className={c.unread && c.id !== openId ? "unread" : ""} aria-current={c.id === openId ? "page" : undefined}>
              <span className="line"><span className="name clip">{titleOf(c)}</span>{c.unread && c.id !== openId && <i className="mark" role="img" aria-label="Unread" />}</span>
              <small className="line"><Dot status={c.status} /><span className="clip">{c.status} · {nameIn(agents, c.agent_id) ?? c.runtime}</span><Time at={c.last_active_at} /></small>
            </a>
          ))}
          {meta.next_cursor && (more ? <Entries openId={openId} cursor={meta.next_cursor} /> : <Button label="Show older" tone="quiet" onClick={() => setMore(true)} />)}
        </>
      )}
    </Await>
  );
}

function OpenConversation({ id }: { id: string }) {
  const loaded = useApi("GET /api/conversations/{id}", { id });
  const agents = useAgents();
  const handle = fountain.resume(id);
  return (
    <Await of={loaded}>
      {({ data: c }) => {
        const live = c.status !== "terminated" && c.status !== "failed";
        return (
          <Thread
            conversation={c}
            title={titleOf(c)}
            back="#/c"
            facts={<Facts conversation={c} agent={nameIn(agents, c.agent_id)} />}
            send={live ? (prompt, images) => handle.accept(prompt, { images, queue: true }) : undefined}
            actions={
              <>
                {live && <Action label="Fork" icon={GitFork} bare tone="quiet" disabled={c.status === "running"} run={async () => navigate(`/c/${(await handle.fork()).id}`)} />}
                {live && (
                  <Action label="Terminate" icon={CircleStop} bare tone="quiet" run={() => handle.terminate({ tree: true })}
                    confirm="This ends the conversation and any that it started, and destroys their sandboxes' files. The transcripts stay." />
                )}
                <Delete confirm="This ends the conversation and deletes its transcript, for good." run={() => handle.delete().then(() => navigate("/c"))} />
              </>
            }
          />
        );
      }}
    </Await>
  );
}

function Facts({ conversation: c, agent }: { conversation: Schemas["Conversation"]; agent?: string }) {
  const tokens = c.usage_total.input + c.usage_total.output;
  const parked = c.status === "idle" && c.sandbox.status === "suspended";
  const facts = [agent ?? c.runtime, tokens > 0 && `${count(tokens)} tokens`, ...Object.entries(c.labels).map((label) => label.join(":"))];
  return (
    <>
      <Status status={c.status} label={parked ? "asleep" : c.status} /> · {facts.filter(Boolean).join(" · ")}
      {c.parent_conversation_id && <> · <a href={`#/c/${c.parent_conversation_id}`}>started by an agent</a></>}
    </>
  );
}
