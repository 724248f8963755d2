import type { Data } from "fountain-sdk";
import { CalendarClock, Contact, History, RotateCcw, UserPlus } from "lucide-react";
import { useState } from "react";
import { Thread } from "../conversation/Thread";
import { fountain, useAgents, useApi, useEnvironments, useVaults } from "../lib/api";
import { dateTime } from "../lib/format";
import { navigate } from "../lib/router";
import { Avatar, Delete, editing, Status, Time } from "../ui/bits";
import { Action, Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { named, optional } from "../ui/fields";
import { Form, FormButton } from "../ui/Form";
import { Await, Empty, useTitle } from "../ui/Page";
import { Table } from "../ui/Table";
import { Schedules } from "./Schedules";

type Teammate = Data<"GET /api/team/{agent_id}">;

export default function Team({ id }: { id?: string }) {
  const roster = useApi("GET /api/team");
  const open = roster.data?.data.find(({ agent_id }) => agent_id === id);
  return (
    <div className={`split ${open ? "opened" : ""}`}>
      <section className="list" aria-label="Team">
        <header className="bar">
          <h2>Team</h2>
          <AddButton taken={roster.data?.data ?? []} />
        </header>
        <div className="entries">
          <Await of={roster}>
            {({ data }) => (data.length === 0 ? <Empty>No teammates yet.</Empty> : data.map((mate) => <Entry key={mate.agent_id} mate={mate} open={mate === open} />))}
          </Await>
        </div>
      </section>
      {open ? <OpenTeammate key={open.conversation.id} mate={open} /> : <Introduction />}
    </div>
  );
}

function Introduction() {
  useTitle("Team");
  return (
    <div className="start">
      <h1>A team of agents</h1>
      <p className="muted">A teammate is an agent with a thread and a machine that last. Teammates can find each other, hand work on, and run on a schedule.</p>
    </div>
  );
}

function Entry({ mate: { agent, name, presence, preview, unread, conversation }, open }: { mate: Teammate; open: boolean }) {
  const said = preview?.kind === "typing" ? "Working…" : `${preview?.kind === "you" ? "You: " : ""}${preview?.text ?? "No messages yet"}`;
  return (
    <a href={`#/team/${agent.id}`} className={`with-avatar ${unread && !open ? "unread" : ""}`} aria-current={open ? "page" : undefined}>
      <Avatar agent={agent} />
      <span className="line"><span className="name clip">{name}</span><small><Status status={presence.state} label={presence.state.replace("_", " ")} /></small></span>
      <small className="line"><span className="clip">{said}</span>{unread && !open ? <i className="mark" role="img" aria-label="Unread" /> : <Time at={conversation.last_active_at} />}</small>
    </a>
  );
}

function AddButton({ taken }: { taken: Teammate[] }) {
  const free = useAgents()?.filter(({ id }) => !taken.some(({ agent_id }) => agent_id === id));
  const [environments, vaults] = [useEnvironments(), useVaults()];
  return (
    <FormButton<{ agent: string; name: string; environment: string; vault: string }>
      button={{ ...editing, label: "Add a teammate", icon: UserPlus }}
      submitLabel="Add"
      fields={[
        { name: "agent", label: "Agent", kind: "select", options: named(free), required: true, hint: free?.length === 0 ? "Every agent is on the team. Make another first." : undefined },
        { name: "name", label: "Name", placeholder: "The agent's" },
        { name: "environment", label: "Environment", kind: "select", options: optional("The agent's own", environments) },
        { name: "vault", label: "Vault", kind: "select", options: optional("None", vaults) },
      ]}
      submit={async ({ agent, ...options }) => navigate(`/team/${(await fountain.team.add(agent, options)).agent_id}`)}
    />
  );
}

function OpenTeammate({ mate }: { mate: Teammate }) {
  const { agent_id: id, name, presence, contact } = mate;
  const [dialog, setDialog] = useState<"Schedules" | "History" | "Email and phone">();
  const comms = useApi("GET /api/team/comms").data?.data;
  const opens = (label: typeof dialog & string, icon: typeof History) => <Button label={label} icon={icon} bare tone="quiet" onClick={() => setDialog(label)} />;
  return (
    <>
      <Thread
        conversation={mate.conversation}
        title={name}
        back="#/team"
        facts={<><Status status={presence.state} label={presence.label} />{[contact?.email, contact?.phone].map((way) => way && ` · ${way}`)}</>}
        send={(prompt, images) => fountain.team.accept(id, prompt, { images, queue: true })}
        actions={
          <>
            {opens("Schedules", CalendarClock)}
            {opens("History", History)}
            {comms?.enabled && comms.configured && opens("Email and phone", Contact)}
            <FormButton<{ name: string }> button={{ ...editing, label: "Rename" }} stored={mate} fields={[{ name: "name", label: "Name" }]} submit={(change) => fountain.team.rename(id, change.name)} />
            <Action label="Start over" icon={RotateCcw} bare tone="quiet" confirm={`${name} forgets this thread, and keeps its machine and files. The thread stays in its history.`} run={() => fountain.team.freshConversation(id)} />
            <Delete label="Remove" confirm={`${name} leaves the team. Its machine and its schedules go; its transcripts stay.`} run={() => fountain.team.remove(id).then(() => navigate("/team"))} />
          </>
        }
      />
      {dialog && (
        <Dialog title={dialog} className="wide" onClose={() => setDialog(undefined)}>
          {dialog === "Schedules" ? <Schedules agentId={id} /> : dialog === "History" ? <Threads agentId={id} /> : <ContactForm mate={mate} onClose={() => setDialog(undefined)} />}
        </Dialog>
      )}
    </>
  );
}

function Threads({ agentId }: { agentId: string }) {
  return (
    <Table
      of={useApi("GET /api/team/{agent_id}/conversations", { agent_id: agentId })}
      empty="No threads yet."
      columns={{
        Thread: (c) => <><a href={`#/c/${c.id}`}>{c.first_prompt?.slice(0, 100) ?? "No messages"}</a><small>{c.current && "The current one"}</small></>,
        Turns: (c) => c.turn_count,
        Begun: (c) => dateTime(c.inserted_at),
      }}
    />
  );
}

function ContactForm({ mate: { agent_id, contact }, onClose }: { mate: Teammate; onClose: () => void }) {
  return (
    <>
      <Form<{ prompt_from_number: string }>
        onClose={onClose}
        stored={contact ?? undefined}
        submitLabel={contact ? "Save" : "Give it an inbox and a number"}
        fields={[{ name: "prompt_from_number", label: "Your phone number", required: true, hint: "A text from it arrives as a prompt." }]}
        submit={(body) => fountain.call(contact ? "PATCH /api/team/{agent_id}/contact" : "POST /api/team/{agent_id}/contact", { agent_id, body })}
      />
      {contact && <Action label="Release its inbox and number" tone="quiet" confirm="Both are given up for good." run={() => fountain.call("DELETE /api/team/{agent_id}/contact", { agent_id })} />}
    </>
  );
}
