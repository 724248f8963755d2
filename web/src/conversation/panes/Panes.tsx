import type { Schemas } from "fountain-sdk";
import { lazy, type ReactNode, Suspense, useState } from "react";
import { SWRConfig } from "swr";
import { setQuery } from "../../lib/router";
import { Empty } from "../../ui/Page";
import { Changes } from "./Changes";
import { Egress } from "./Egress";
import { Files } from "./Files";
import { Preview } from "./Preview";
import { RawLog } from "./RawLog";
import { Tree } from "./Tree";

const Terminal = lazy(() => import("./Terminal"));

interface Props {
  name: string;
  conversation: Schemas["Conversation"];
  events: readonly Schemas["Event"][];
}

export default function Panes({ name, conversation: c, events }: Props) {
  const id = c.sandbox_id;
  const gone = c.sandbox.status === "terminated" || c.sandbox.status === "failed";
  const onMachine = (pane: ReactNode) => (gone ? <Empty>This conversation's sandbox is gone.</Empty> : pane);
  // What the agent has changed is read again each time that a turn starts or ends.
  const version = `${c.turn_count} ${c.status}`;
  // Once opened it stays, so that a server started in it is there for the preview.
  const [hasTerminal, setHasTerminal] = useState(false);
  if (name === "terminal" && !hasTerminal) setHasTerminal(true);
  const panes: Record<string, [label: string, pane: ReactNode]> = {
    files: ["Files", onMachine(<Files id={id} version={version} />)],
    diff: ["Diff", onMachine(<Changes id={id} version={version} />)],
    terminal: ["Terminal", null],
    preview: ["Preview", onMachine(<Preview id={id} />)],
    egress: ["Egress", <Egress id={c.id} />],
    tree: ["Tree", <Tree id={c.id} />],
    log: ["Log", <RawLog events={events} />],
  };
  return (
    <>
      <div className="tabs" role="tablist">
        {Object.entries(panes).map(([pane, [label]]) => (
          <button key={pane} type="button" role="tab" aria-selected={pane === name} onClick={() => setQuery({ pane })}>{label}</button>
        ))}
      </div>
      <div className="pane-body" role="tabpanel" aria-label={panes[name]?.[0]} tabIndex={0}>
        {/* Coming back to the window must not wake a parked sandbox. */}
        <SWRConfig value={{ revalidateOnFocus: false, revalidateOnReconnect: false }}>{panes[name]?.[1]}</SWRConfig>
        {hasTerminal && <div className="terminal-pane" hidden={name !== "terminal"}><Suspense>{onMachine(<Terminal id={id} />)}</Suspense></div>}
      </div>
    </>
  );
}
