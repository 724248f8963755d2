import { type Event, follow, type StreamOptions } from "./events.js";
import { type Http, newKey } from "./http.js";
import type { Body, Data, Schemas } from "./routes.js";
import { type Accepted, Run, type RunOptions } from "./run.js";
import { Sandbox } from "./sandbox.js";

/** An image, in base64. */
export type Image = { data: string } & ({ mediaType: string } | { media_type: string });

export interface SendOptions extends RunOptions {
  images?: Image[];
  /** Waits behind the running turn, and for room under the sandbox cap, instead of being refused. */
  queue?: boolean;
  /** Hands the text to the running turn, which the Run then follows. */
  steer?: boolean;
  /** By default each call has its own, which makes its retries safe. */
  idempotencyKey?: string;
}

/** What every request that carries a prompt has. */
export function promptParams(prompt: string, options: SendOptions) {
  const images = options.images?.map((image) => ({ data: image.data, media_type: "mediaType" in image ? image.mediaType : image.media_type }));
  return { body: { prompt, images, queue: options.queue }, idempotencyKey: options.idempotencyKey ?? newKey(), signal: options.signal };
}

/** A handle on a conversation. Making one calls nothing. */
export class Conversation {
  /** Its page in the web app. */
  readonly url: string;

  constructor(
    private readonly http: Http,
    readonly id: string,
  ) {
    this.url = `${http.settings.appUrl}/#/c/${id}`;
  }

  get(): Promise<Schemas["Conversation"]> {
    return this.http.data("GET /api/conversations/{id}", { id: this.id });
  }

  async status(): Promise<Schemas["Conversation"]["status"]> {
    return (await this.get()).status;
  }

  turns(): Promise<Schemas["Turn"][]> {
    return this.http.data("GET /api/conversations/{id}/turns", { id: this.id });
  }

  async lastTurnNumber(): Promise<number> {
    return (await this.get()).turn_count;
  }

  /** Starts its next turn. */
  send(prompt: string, options: SendOptions = {}): Run {
    return new Run(this.accept(prompt, options), options);
  }

  /** Stores a prompt, without following its turn. */
  async accept(prompt: string, options: SendOptions = {}): Promise<Accepted> {
    const params = promptParams(prompt, options);
    const body = { ...params.body, steer: options.steer };
    const answer = await this.http.call("POST /api/conversations/{id}/prompts", { ...params, id: this.id, body });
    return { conversation: this, turnId: answer.turn_id, cursor: answer.cursor };
  }

  /** The prompts that wait for their turn. */
  queue(): Promise<Schemas["Turn"][]> {
    return this.http.data("GET /api/conversations/{id}/queue", { id: this.id });
  }

  withdraw(turnId: string): Promise<void> {
    return this.http.call("DELETE /api/conversations/{id}/queue/{turn_id}", { id: this.id, turn_id: turnId });
  }

  /** Copies it, with its disk and its agent's memory. It must be idle. */
  async fork(options: { title?: string } = {}): Promise<Conversation> {
    const { id } = await this.http.data("POST /api/conversations/{id}/fork", { id: this.id, body: options, idempotencyKey: newKey() });
    return new Conversation(this.http, id);
  }

  /** Its machine: files, diff, commands and previews. */
  async sandbox(): Promise<Sandbox> {
    return new Sandbox(this.http, (await this.get()).sandbox_id);
  }

  /** Sets labels, and removes those that are null. */
  label(labels: Record<string, string | null>): Promise<Schemas["Conversation"]> {
    return this.http.data("PATCH /api/conversations/{id}/labels", { id: this.id, body: { labels } });
  }

  budgets(): Promise<Schemas["BudgetUse"][]> {
    return this.http.data("GET /api/conversations/{id}/budgets", { id: this.id });
  }

  /** A short-lived key for this conversation alone, to hand to a browser. */
  token(body: Body<"POST /api/conversations/{id}/tokens"> = {}): Promise<Data<"POST /api/conversations/{id}/tokens">> {
    return this.http.data("POST /api/conversations/{id}/tokens", { id: this.id, body });
  }

  markRead(): Promise<void> {
    return this.http.call("POST /api/conversations/{id}/read", { id: this.id });
  }

  tree(): Promise<Schemas["TreeNode"][]> {
    return this.http.data("GET /api/conversations/{id}/tree", { id: this.id });
  }

  /** Its stored events, oldest first. limit is the size of each page that is fetched. */
  async history(options: { streams?: string[]; after?: number; limit?: number } = {}): Promise<Event[]> {
    const events: Event[] = [];
    for (let more = true; more; ) {
      const page = await this.eventPage(events.at(-1)?.id ?? options.after, options.limit, options.streams);
      events.push(...page.data);
      more = page.meta.has_more;
    }
    return events;
  }

  eventPage(after?: number, limit = 1000, streams?: string[]): Promise<Schemas["EventPage"]> {
    return this.http.call("GET /api/conversations/{id}/events", { id: this.id, query: { after, limit, streams: streams?.join(","), blocks: true } });
  }

  /** Replays its events and follows it, until it ends. */
  events(options?: StreamOptions): AsyncGenerator<Event> {
    return follow(this.http, `/api/conversations/${encodeURIComponent(this.id)}/stream`, options) as AsyncGenerator<Event>;
  }

  /** The id of its newest event. */
  async cursor(): Promise<number> {
    const [newest] = await this.http.data("GET /api/conversations/{id}/events", { id: this.id, query: { order: "desc", limit: 1 } });
    return newest?.id ?? 0;
  }

  async answer(requestId: string, optionId: string): Promise<void> {
    await this.http.call("POST /api/conversations/{id}/requests/{request_id}", { id: this.id, request_id: requestId, body: { option_id: optionId } });
  }

  interrupt(): Promise<void> {
    return this.http.call("POST /api/conversations/{id}/interrupt", { id: this.id });
  }

  /** Ends it and, with tree, its descendants. The transcript stays. */
  terminate(query: { tree?: boolean } = {}): Promise<void> {
    return this.http.call("POST /api/conversations/{id}/terminate", { id: this.id, query });
  }

  delete(): Promise<void> {
    return this.http.call("DELETE /api/conversations/{id}", { id: this.id });
  }
}
