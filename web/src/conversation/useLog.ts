import type { Schemas } from "fountain-sdk";
import { useEffect, useMemo, useSyncExternalStore } from "react";
import { fountain } from "../lib/api";
import { batched, whileVisible } from "../lib/live";
import { type Item, Transcript } from "./transcript";

type Event = Schemas["Event"];

const pageSize = 1000;

export interface LogView {
  items: Item[];
  /** The part of the log that is loaded, which always runs to its end. */
  events: readonly Event[];
  loaded: boolean;
  hasEarlier: boolean;
}

/** A conversation's log: its newest page first, then what comes, and earlier pages on demand. */
class Log {
  view: LogView = { items: [], events: [], loaded: false, hasEarlier: false };
  private events: Event[] = [];
  private transcript = new Transcript();
  private loading: Promise<void> | undefined;
  private readonly listeners = new Set<() => void>();
  private readonly publishSoon = batched(() => this.publish(), 30);

  constructor(private readonly id: string) {}

  readonly subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  readonly loadEarlier = () => (this.loading ??= this.fetchEarlier().finally(() => (this.loading = undefined)));

  readonly follow = async (signal: AbortSignal) => {
    if (!this.view.loaded) await this.loadEarlier();
    for await (const event of fountain.resume(this.id).events({ after: this.events.at(-1)?.id, signal })) {
      if (signal.aborted) return; // another has taken over from the same cursor
      this.events.push(event);
      this.transcript.add(event);
      this.publishSoon();
    }
  };

  private async fetchEarlier(): Promise<void> {
    const query = { order: "desc" as const, before: this.events[0]?.id, limit: pageSize, blocks: true };
    const page = await fountain.call("GET /api/conversations/{id}/events", { id: this.id, query });
    this.events = [...page.data.reverse(), ...this.events];
    // Folded anew, since the page may end in mid-sentence. Items that are as they were keep their identity.
    const before = new Map(this.transcript.items.slice(1).map((item) => [item.id, item]));
    this.transcript = new Transcript();
    for (const event of this.events) this.transcript.add(event);
    this.transcript.items.forEach((item, i, items) => (items[i] = (item.kind === "text" && before.get(item.id)) || item));
    this.publish({ loaded: true, hasEarlier: page.meta.has_more });
  }

  private publish(change: Partial<LogView> = {}): void {
    this.view = { ...this.view, items: [...this.transcript.items], events: this.events, ...change };
    for (const listener of this.listeners) listener();
  }
}

export function useLog(id: string): LogView & { loadEarlier: () => Promise<void> } {
  const log = useMemo(() => new Log(id), [id]);
  useEffect(() => whileVisible(log.follow), [log]);
  return { ...useSyncExternalStore(log.subscribe, () => log.view), loadEarlier: log.loadEarlier };
}
