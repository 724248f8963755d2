import type { Conversation } from "./conversation.js";
import { NotFoundError } from "./errors.js";
import type { Event } from "./events.js";
import type { Schemas } from "./routes.js";

type Block = Schemas["Block"];

export interface RunOptions {
  /** Stops waiting after this long, with the state "timeout". The turn goes on. */
  timeoutMs?: number;
  /** Stops waiting, and rejects. The turn goes on. */
  signal?: AbortSignal;
  /** Keeps every event in the result. */
  collectEvents?: boolean;
}

export interface RunResult {
  conversationId: string;
  url: string;
  turnId: string;
  turnNumber: number;
  /** All that the agent said in the turn. */
  text: string;
  toolsUsed: string[];
  exitCode: number | null;
  /** Why the turn failed, or its stop reason. */
  reason: string | null;
  state: "done" | "failed" | "interrupted" | "timeout";
  /** The conversation's, afterwards. */
  status: Schemas["Conversation"]["status"];
  events?: Event[];
}

export type RunEvent =
  | { type: "conversation"; conversationId: string; url: string }
  | { type: "turn-start"; turnId: string; turnNumber: number }
  | { type: "text" | "thinking"; text: string }
  | { type: "tool"; name: string; block: Block }
  | { type: "permission"; requestId: string; options: Schemas["PermissionOption"][]; block: Block }
  | { type: "block"; block: Block }
  | { type: "event"; event: Event }
  | { type: "turn-end"; state: RunResult["state"]; exitCode: number | null; reason: string | null };

/** A prompt that the server has stored. */
export interface Accepted {
  conversation: Conversation;
  turnId: string;
  /** Every event of the turn comes after this id. */
  cursor: number;
}

interface TurnData {
  turn_number?: number;
  exit_code?: number;
  reason?: string;
  stop_reason?: string;
}

/** One turn. Await it for its result, or iterate it for what happens on the way, or both. */
export class Run implements PromiseLike<RunResult>, AsyncIterable<RunEvent> {
  /** The conversation's id, once it is known. */
  id: string | undefined;
  /** The id of the last event that was seen. */
  cursor = 0;

  private readonly result: Promise<RunResult>;
  private readonly cancelling = new AbortController();
  private readonly log: RunEvent[] = [];
  private waiting: (() => void)[] = [];
  private over = false;

  constructor(
    private readonly accepted: Promise<Accepted>,
    private readonly options: RunOptions = {},
  ) {
    this.result = this.follow();
    const end = () => {
      this.over = true;
      this.wake();
    };
    this.result.then(end, end); // a failure is for whoever awaits or iterates
  }

  get conversation(): Promise<Conversation> {
    return this.accepted.then(({ conversation }) => conversation);
  }

  get conversationId(): Promise<string> {
    return this.conversation.then(({ id }) => id);
  }

  get url(): Promise<string> {
    return this.conversation.then(({ url }) => url);
  }

  /** The reply, piece by piece. */
  get textStream(): AsyncIterable<string> {
    return texts(this);
  }

  then<A = RunResult, B = never>(
    fulfilled?: ((result: RunResult) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.result.then(fulfilled, rejected);
  }

  catch<B>(rejected: (reason: unknown) => B | PromiseLike<B>): Promise<RunResult | B> {
    return this.result.catch(rejected);
  }

  finally(settled: () => void): Promise<RunResult> {
    return this.result.finally(settled);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
    for (let next = 0; next < this.log.length || !this.over; ) {
      if (next < this.log.length) yield this.log[next++] as RunEvent;
      else await new Promise<void>((resolve) => this.waiting.push(resolve));
    }
    await this.result;
  }

  /** Stops waiting, and rejects. The turn goes on. */
  cancel(): void {
    this.cancelling.abort();
  }

  async interrupt(): Promise<void> {
    await (await this.conversation).interrupt();
  }

  async terminate(): Promise<void> {
    await (await this.conversation).terminate();
  }

  async answer(requestId: string, optionId: string): Promise<void> {
    await (await this.conversation).answer(requestId, optionId);
  }

  private emit(event: RunEvent): void {
    this.log.push(event);
    this.wake();
  }

  private wake(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }

  private async follow(): Promise<RunResult> {
    const { timeoutMs, signal, collectEvents } = this.options;
    const timeout = timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined;
    const { conversation, turnId, cursor } = await this.accepted;
    const { id, url } = conversation;
    [this.id, this.cursor] = [id, cursor];
    this.emit({ type: "conversation", conversationId: id, url });

    const result: RunResult = {
      ...{ conversationId: id, url, turnId, turnNumber: 0, text: "", toolsUsed: [], exitCode: null, reason: null },
      ...{ state: "timeout", status: "running", ...(collectEvents && { events: [] }) },
    };
    const stop = AbortSignal.any([this.cancelling.signal, signal, timeout].filter((one) => one !== undefined));
    try {
      for await (const event of conversation.events({ after: cursor, signal: stop })) {
        this.cursor = event.id;
        if ((event.turn_id ?? turnId) === turnId && this.take(event, result)) break;
      }
      if (result.state === "timeout") throw new NotFoundError("The conversation was deleted.", { status: 404 });
    } catch (error) {
      if (!timeout?.aborted) throw error;
    }
    this.emit({ type: "turn-end", state: result.state, exitCode: result.exitCode, reason: result.reason });
    return { ...result, text: result.text.trim(), status: await conversation.status() };
  }

  /** Adds an event to the result, and reports whether it ends the turn. */
  private take(event: Event, result: RunResult): boolean {
    result.events?.push(event);
    this.emit({ type: "event", event });
    for (const block of event.blocks ?? []) this.takeBlock(block, result);
    if (event.kind !== "stage" || event.stage !== "turn") return false;

    const data = JSON.parse(event.data) as TurnData;
    result.turnNumber = data.turn_number ?? 0;
    if (event.state === "started") {
      this.emit({ type: "turn-start", turnId: result.turnId, turnNumber: result.turnNumber });
      return false;
    }
    result.state = event.state === "done" || event.state === "failed" ? event.state : "interrupted";
    result.exitCode = data.exit_code ?? null;
    result.reason = data.reason ?? data.stop_reason ?? null;
    return true;
  }

  private takeBlock(block: Block, result: RunResult): void {
    const { kind, body = "", name = "" } = block;
    this.emit({ type: "block", block });
    if (kind === "text") result.text += body;
    if (kind === "text" || kind === "thinking") this.emit({ type: kind, text: body });
    else if (kind === "tool_use") {
      if (!result.toolsUsed.includes(name)) result.toolsUsed.push(name);
      this.emit({ type: "tool", name, block });
    } else if (kind === "permission_request") {
      this.emit({ type: "permission", requestId: block.request_id ?? "", options: block.options ?? [], block });
    }
  }
}

async function* texts(run: Run): AsyncGenerator<string> {
  for await (const event of run) if (event.type === "text") yield event.text;
}
