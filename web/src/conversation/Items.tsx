import { structuredPatch } from "diff";
import { Brain, Check, ChevronRight, Circle, CircleAlert, CircleSlash, LoaderCircle, type LucideIcon, ShieldQuestion, SquareTerminal } from "lucide-react";
import { memo, type ReactNode, useMemo, useState } from "react";
import useSWRImmutable from "swr/immutable";
import { fountain } from "../lib/api";
import { duration } from "../lib/format";
import { Action } from "../ui/Button";
import { Code, Hunks } from "../ui/Code";
import { Markdown } from "../ui/Markdown";
import type { Edit, Item } from "./transcript";

interface Props<Kind extends Item["kind"] = Item["kind"]> {
  item: Extract<Item, { kind: Kind }>;
  conversationId: string;
  /** Set for the shell runtime, whose replies are a command's output and not Markdown. */
  plain?: boolean;
}

const stateIcons: Record<string, LucideIcon> = { running: LoaderCircle, started: LoaderCircle, done: Check, failed: CircleAlert, interrupted: CircleSlash };

const stepNames: Record<string, string> = {
  provision: "Prepare the sandbox",
  runtime: "Install the agent",
  broker: "Broker the credentials",
  network: "Limit the network",
  image: "Pull the image",
  packages: "Install packages",
  clone: "Clone repositories",
  setup: "Run the setup script",
  refresh: "Run the refresh script",
  start: "Run the start script",
  check: "Run the check script",
  checkpoint_restore: "Start from the cached build",
};

export const ItemView = memo(function ItemView({ item, conversationId, plain }: Props) {
  switch (item.kind) {
    case "prompt":
      return <Prompt item={item} conversationId={conversationId} />;
    case "steer":
      return <div className="prompt">{item.text}</div>;
    case "text":
      return plain ? <Code text={item.text} /> : <Markdown text={item.text} />;
    case "thinking":
      return <Fold icon={Brain} name="Thinking" body={() => <Markdown text={item.text} />} />;
    case "stdout":
    case "stderr":
      return <Fold icon={SquareTerminal} name={item.kind} summary={item.text.slice(0, 200)} body={() => <Code text={item.text} />} />;
    case "tool":
      return <Tool item={item} conversationId={conversationId} />;
    case "permission":
      return <Permission item={item} conversationId={conversationId} />;
    case "plan":
      return (
        <ul className="plan" aria-label="Plan">
          {item.entries.map(({ content, status }, i) => (
            <li key={i}>{status === "completed" ? <Check size={14} aria-label="Done" /> : <Circle size={14} />}{content}</li>
          ))}
        </ul>
      );
    case "step": {
      const log = [item.log, item.reason].filter(Boolean).join("\n");
      const time = item.ms === undefined ? undefined : duration(item.ms);
      return <Fold state={item.state} name={stepNames[item.stage] ?? item.stage} aside={time} open={item.state !== "done"} body={log ? () => <Code text={log} /> : undefined} />;
    }
    case "end":
      if (item.state === "failed") return <p className="notice failed">{item.reason ?? "The turn failed."}</p>;
      return <p className="turn-end">{item.state === "interrupted" ? "Interrupted after" : "Worked for"} {duration(item.ms)}</p>;
    case "note":
      return <p className="note">{item.href ? <a href={item.href}>{item.text}</a> : item.text}</p>;
  }
});

interface FoldProps {
  name: string;
  icon?: LucideIcon;
  state?: string;
  summary?: string;
  aside?: string;
  /** How it is until the reader chooses. */
  open?: boolean;
  /** Not drawn while it is folded. */
  body?: () => ReactNode;
}

function Fold({ name, icon, state = "", summary, aside, open = false, body }: FoldProps) {
  const [chosen, setChosen] = useState<boolean>();
  const shown = body !== undefined && (chosen ?? open);
  const Icon = icon ?? stateIcons[state] ?? Circle;
  return (
    <div className={`fold ${state}`}>
      <button type="button" disabled={!body} aria-expanded={body && shown} onClick={() => setChosen(!shown)}>
        <Icon size={14} className="state" aria-label={state || undefined} />
        <span className="name clip">{name}</span>
        <span className="summary clip">{summary}</span>
        <small>{aside}</small>
        <ChevronRight size={14} className="chevron" />
      </button>
      {shown && <div className="fold-body">{body()}</div>}
    </div>
  );
}

function Prompt({ item: { turnId }, conversationId: id }: Props<"prompt">) {
  const { data: turn } = useSWRImmutable(["prompt", turnId], () => fountain.data("GET /api/conversations/{id}/turns/{turn_id}", { id, turn_id: turnId }));
  if (turn?.origin === "autonomous") return <p className="note">The agent went on by itself.</p>;
  return (
    <div className="prompt">
      {turn?.prompt ?? "…"}
      {Array.from({ length: turn?.image_count ?? 0 }, (_, i) => (
        <img key={i} alt={`Image ${i + 1} of the prompt`} src={`/api/conversations/${id}/turns/${turnId}/images/${i}`} />
      ))}
    </div>
  );
}

function Tool({ item: { name, summary, input, edits, result, state } }: Props<"tool">) {
  const [, language, fenced] = /^```(\w*)\n([^]*?)\n?```\s*$/.exec(result ?? "") ?? [];
  const body = () => (
    <>
      {edits.map((edit, i) => <EditView key={i} edit={edit} />)}
      {edits.length === 0 && input && <Code text={input} language="json" />}
      {result && (edits.length === 0 || state === "failed") && <Code text={fenced ?? result} language={language} />}
    </>
  );
  return <Fold state={state} name={name} summary={summary.includes(name) || edits.length > 0 ? "" : summary} open={edits.length > 0} body={body} />;
}

function EditView({ edit: { path, oldText, newText } }: { edit: Edit }) {
  const lines = useMemo(() => {
    const patch = structuredPatch("", "", oldText ?? "", newText ?? "", "", "", { timeout: 200 });
    return patch?.hunks.flatMap((hunk, i) => [...(i > 0 ? ["@@"] : []), ...hunk.lines.filter((line) => !line.startsWith("\\"))]);
  }, [oldText, newText]);
  return (
    <figure className="edit">
      <figcaption className="clip">{path}</figcaption>
      {lines ? <Hunks lines={lines} /> : <Code text={newText ?? ""} />}
    </figure>
  );
}

const outcomes: Record<string, string> = { timeout: "Denied: nobody answered in time.", turn_ended: "The turn ended first." };

function Permission({ item: { requestId, name, summary, options, outcome }, conversationId }: Props<"permission">) {
  const chosen = options.find(({ optionId }) => optionId === outcome);
  return (
    <div className={`permission ${outcome ? "" : "waiting"}`} role="group" aria-label="Permission request">
      <ShieldQuestion size={18} />
      <div>
        <strong>{name}</strong>
        {summary && <code>{summary}</code>}
        {outcome && <small>{chosen ? (chosen.kind.startsWith("allow") ? "Allowed." : "Denied.") : outcomes[outcome]}</small>}
      </div>
      {!outcome && (
        <div className="actions">
          {options.map(({ optionId, kind }) => {
            const allows = kind.startsWith("allow"); // the agent words the option's name, so only its kind is trusted
            return <Action key={optionId} label={allows ? "Allow" : "Deny"} tone={allows ? "primary" : undefined} run={() => fountain.resume(conversationId).answer(requestId, optionId)} />;
          })}
        </div>
      )}
    </div>
  );
}
