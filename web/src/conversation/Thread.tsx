import type { Schemas } from "fountain-sdk";
import { ArrowLeft, PanelRight, Square, X } from "lucide-react";
import { lazy, type ReactNode, Suspense, useEffect, useRef } from "react";
import { fountain, useApi } from "../lib/api";
import { setQuery, useLocation } from "../lib/router";
import { Action, Button } from "../ui/Button";
import { Loading, useTitle } from "../ui/Page";
import { toastError } from "../ui/toast";
import { Composer, type Send } from "./Composer";
import { ItemView } from "./Items";
import { useLog } from "./useLog";

const Panes = lazy(() => import("./panes/Panes"));

interface Props {
  conversation: Schemas["Conversation"];
  title: string;
  facts: ReactNode;
  actions: ReactNode;
  /** The list that it was opened from. */
  back: string;
  /** Without it, the thread is only read. */
  send?: Send;
}

/** A conversation's transcript, composer and side panes. */
export function Thread({ conversation, title, facts, actions, back, send }: Props) {
  const { id, status, unread, last_active_at } = conversation;
  const log = useLog(id);
  const pane = useLocation().query.get("pane");
  const queue = useApi("GET /api/conversations/{id}/queue", { id }).data?.data ?? [];
  const working = status === "running" || queue.length > 0;
  useTitle(title);
  useEffect(() => {
    if (unread && !document.hidden) fountain.resume(id).markRead().catch(toastError);
  }, [id, unread, last_active_at]);

  return (
    <div className={`thread ${pane ? "with-pane" : ""}`}>
      <header className="bar">
        <a className="button quiet bare back" href={back} aria-label="Back"><ArrowLeft size={16} /></a>
        <div className="titles">
          <h1 className="clip">{title}</h1>
          <p className="clip">{facts}</p>
        </div>
        <div className="actions">
          {actions}
          <Button label="Side pane" icon={PanelRight} bare tone="quiet" pressed={pane !== null} onClick={() => setQuery({ pane: pane ? undefined : "files" })} />
        </div>
      </header>
      <div className="talk">
        {/* It is laid out from the bottom, so it opens at its end and stays there as it grows. */}
        <div className="scroller" tabIndex={0} role="log" aria-label="Transcript" aria-live="off">
          <div className="transcript">
            {log.hasEarlier && <Earlier key={log.events[0]?.id} load={log.loadEarlier} />}
            {log.items.map((item) => (
              <div key={item.id} className={`item ${item.kind}-item`}>
                <ItemView item={item} conversationId={id} plain={conversation.runtime === "shell"} />
              </div>
            ))}
            {(!log.loaded || status === "running") && <Loading />}
          </div>
        </div>
        <div className="dock">
          {queue.length > 0 && (
            <ol className="queue" aria-label="Queued prompts">
              {queue.map((turn) => (
                <li key={turn.id}>
                  <small>Queued</small>
                  <span className="clip">{turn.prompt}</span>
                  <Action label="Withdraw" icon={X} bare tone="quiet" run={() => fountain.resume(id).withdraw(turn.id)} />
                </li>
              ))}
            </ol>
          )}
          {send && (
            <Composer draftKey={id} send={send} sendLabel={working ? "Queue" : "Send"} placeholder={working ? "Queue the next prompt" : "Send a prompt"}>
              {working && <Action label="Interrupt" icon={Square} run={() => fountain.resume(id).interrupt()} />}
            </Composer>
          )}
        </div>
      </div>
      {pane && (
        <aside className="pane" aria-label="Side pane">
          <Suspense fallback={<Loading />}><Panes name={pane} conversation={conversation} events={log.events} /></Suspense>
        </aside>
      )}
    </div>
  );
}

/** Loads the page before, as the reader nears it. */
function Earlier({ load }: { load: () => Promise<void> }) {
  const top = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = top.current as HTMLElement;
    const near = { root: element.closest(".scroller"), rootMargin: "1500px" };
    const watcher = new IntersectionObserver((seen) => void (seen.at(-1)?.isIntersecting && load().catch(toastError)), near);
    watcher.observe(element);
    return () => watcher.disconnect();
  }, [load]);
  return <div ref={top}><Loading /></div>;
}
