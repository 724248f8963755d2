import type { Schemas } from "fountain-sdk";

type Event = Schemas["Event"];

export interface Edit {
  path: string;
  oldText?: string | null;
  newText?: string | null;
}

export interface PlanEntry {
  content: string;
  status: string;
}

/** One thing that a transcript shows. It is replaced, never changed, when more of it arrives. */
export type Item = { id: number } & (
  | { kind: "prompt"; turnId: string }
  | { kind: "text" | "thinking" | "stdout" | "stderr" | "steer"; text: string }
  | { kind: "tool"; name: string; summary: string; input: string; edits: Edit[]; result?: string; state: "running" | "done" | "failed" }
  | { kind: "permission"; requestId: string; name: string; summary: string; options: Schemas["PermissionOption"][]; outcome?: string }
  | { kind: "plan"; entries: PlanEntry[] }
  | { kind: "step"; stage: string; state: string; log: string; ms?: number; reason?: string }
  | { kind: "end"; state: string; ms: number; reason?: string }
  | { kind: "note"; text: string; href?: string }
);

type Of<Kind> = Extract<Item, { kind: Kind }>;

/** What is read of an ACP update beyond its blocks. An agent wrote it, so any part may have any type. */
interface Update {
  sessionUpdate?: unknown;
  toolCallId?: unknown;
  title?: unknown;
  rawInput?: unknown;
  content?: unknown;
  entries?: unknown;
}

type StageData = Partial<Record<"reason" | "message" | "detail" | "request_id" | "outcome" | "option_id" | "prompt" | "conversation_id", string>>;

const objectsIn = (list: unknown) => (Array.isArray(list) ? list : []).filter((one): one is Record<string, unknown> => typeof one === "object" && one !== null);

const textOf = (value: unknown) => (typeof value === "string" ? value : "");

/** Folds a run of events into items. */
export class Transcript {
  readonly items: Item[] = [];
  /** Where to find what a later event may change: a tool call, a request, a step or a plan. */
  private readonly open = new Map<string, number>();

  add(event: Event): void {
    if (event.kind === "stage") this.addStage(event, JSON.parse(event.data) as StageData);
    else if (event.stream === "acp") this.addUpdate(event);
    else if (!this.change<"step">(`step ${event.stage}`, (step) => ({ log: step.log + event.data }))) {
      this.addText(event.id, event.stream === "stderr" ? "stderr" : "stdout", event.data);
    }
  }

  private push(item: Item, key?: string): void {
    if (key) this.open.set(key, this.items.length);
    this.items.push(item);
  }

  private change<Kind extends Item["kind"]>(key: string, edit: (item: Of<Kind>) => Partial<Of<Kind>>): boolean {
    const at = this.open.get(key);
    if (at !== undefined) this.items[at] = { ...(this.items[at] as Of<Kind>), ...edit(this.items[at] as Of<Kind>) };
    return at !== undefined;
  }

  private addText(id: number, kind: "text" | "thinking" | "stdout" | "stderr", text: string): void {
    // A line on stderr in mid-sentence must not cut the reply in two.
    const at = this.items.length - (kind !== "stderr" && this.items.at(-1)?.kind === "stderr" ? 2 : 1);
    const last = this.items[at];
    if (last?.kind === kind) this.items[at] = { ...last, text: last.text + text };
    else this.push({ id, kind, text });
  }

  private addUpdate({ id, turn_id, blocks = [], data }: Event): void {
    const { kind, body = "", name = "tool", summary = "", ...block } = blocks[0] ?? {};
    if (kind === "text" || kind === "thinking") return this.addText(id, kind, body);
    if (kind === "permission_request") {
      const requestId = blocks[0]?.request_id ?? "";
      return this.push({ id, kind: "permission", requestId, name, summary, options: blocks[0]?.options ?? [] }, `request ${requestId}`);
    }
    const update = (JSON.parse(data) as { params?: { update?: Update } }).params?.update ?? {};
    if (update.sessionUpdate === "plan") {
      const entries = objectsIn(update.entries).map((entry) => ({ content: textOf(entry.content), status: textOf(entry.status) }));
      if (!this.change<"plan">(`plan ${turn_id}`, () => ({ entries }))) this.push({ id, kind: "plan", entries }, `plan ${turn_id}`);
      return;
    }
    const key = `tool ${turn_id} ${textOf(update.toolCallId)}`;
    if (kind && !this.open.has(key)) this.push({ id, kind: "tool", name, summary, input: "", edits: [], state: "running" }, key);
    const edits = objectsIn(update.content)
      .filter(({ type }) => type === "diff")
      .map((edit) => ({ path: textOf(edit.path), oldText: textOf(edit.oldText), newText: textOf(edit.newText) }));
    this.change<"tool">(key, (tool) => ({
      name: textOf(update.title) || tool.name,
      summary: summary || tool.summary,
      input: kind === "tool_use" ? body : tool.input,
      edits: edits.length > 0 ? edits : tool.edits,
      ...(kind === "tool_result" && { result: body, state: "error" in block && block.error ? "failed" : "done" }),
    }));
  }

  private addStage({ id, stage, state, turn_id, duration_ms }: Event, data: StageData): void {
    const ms = duration_ms ?? undefined;
    const note = (text: string | undefined, href?: string) => text && this.push({ id, kind: "note", text, href });
    switch (stage) {
      case "turn":
        return this.addTurnStage(id, state ?? "", turn_id ?? "", ms ?? 0, data);
      case "request":
        if (state === "done") this.change<"permission">(`request ${data.request_id}`, () => ({ outcome: data.outcome === "answered" ? data.option_id : data.outcome }));
        return;
      case "steer":
        return this.push({ id, kind: "steer", text: data.prompt ?? "" });
      case "fork":
        return void note("Forked from another conversation.", `#/c/${data.conversation_id}`);
      case "terminate":
        return void note(data.message ?? "The conversation has ended.");
      case "sandbox":
      case "session":
      case "notice":
      case "model":
        return void note(data.message ?? data.detail ?? data.reason);
      case "reattach": // a turn that is taken over after a restart shows no seam
        return void (state === "failed" && note(data.reason));
      case "queue":
        return;
    }
    const key = `step ${stage}`;
    const step = { state: state ?? "", ms, reason: data.reason };
    if (state === "started" || !this.change<"step">(key, () => step)) this.push({ id, kind: "step", stage: stage ?? "", log: "", ...step }, key);
    if (state !== "started") this.open.delete(key);
  }

  private addTurnStage(id: number, state: string, turnId: string, ms: number, { reason }: StageData): void {
    if (state === "withdrawn" || state === "steered") return;
    // A turn that failed before it could start has shown no prompt yet.
    if (state === "started" || (ms === 0 && !this.open.has(`turn ${turnId}`))) this.push({ id: id - 0.5, kind: "prompt", turnId }, `turn ${turnId}`);
    if (state === "started") return;
    for (const key of this.open.keys()) {
      if (key.startsWith("tool ")) this.change<"tool">(key, (tool) => (tool.state === "running" ? { state: "failed" } : {}));
      if (key.startsWith("step ")) this.change<"step">(key, () => ({ state: "interrupted" }));
    }
    this.open.clear();
    this.push({ id, kind: "end", state, ms, reason });
  }
}
