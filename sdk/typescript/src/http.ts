import { ConnectionError, FountainError, refusal, TimeoutError } from "./errors.js";
import type { Answer, Arguments, Data, Route } from "./routes.js";
import type { Settings } from "./settings.js";

export interface RequestOptions {
  query?: object;
  /** Sent as JSON. */
  body?: unknown;
  /** Sent as it is, instead of a body. */
  raw?: BodyInit;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Makes a write safe to send again, so that it is retried as a read is. */
  idempotencyKey?: string;
  /** 0 is no limit. */
  timeoutMs?: number;
}

/** A key for one request. Pages without https lack randomUUID. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Waits between tries, longer each time, and gives up after a while. */
export class Backoff {
  private since: number | undefined;
  private waitMs = 0;

  constructor(
    private readonly limitMs: number,
    private readonly signal?: AbortSignal,
  ) {}

  reset(): void {
    this.since = undefined;
    this.waitMs = 0;
  }

  /** Rethrows error unless it shows that the server is away. Its refusals are for the caller to judge. */
  async after(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    this.since ??= Date.now();
    const fromProxy = error instanceof FountainError && error.status >= 502 && error.code === undefined;
    const away = fromProxy || error instanceof ConnectionError || error instanceof TimeoutError;
    if (!away || Date.now() - this.since >= this.limitMs) throw error;
    this.waitMs = Math.min(2 * this.waitMs || 50, 2000);
    await new Promise((resolve) => setTimeout(resolve, this.waitMs * (0.5 + Math.random() / 2)));
  }
}

export class Http {
  constructor(readonly settings: Settings) {}

  /** Calls a route, with the types that the OpenAPI document gives it. */
  async call<R extends Route>(route: R, ...[params]: Arguments<R>): Promise<Answer<R>> {
    const [method = "", template = ""] = route.split(" ");
    const values = (params ?? {}) as Record<string, string>;
    const path = template.replace(/\{(\w+)\}/g, (_, name: string) => encodeURIComponent(values[name] ?? ""));
    return this.request(method, path, values);
  }

  /** The same, without the envelope. */
  async data<R extends Route>(route: R, ...args: Arguments<R>): Promise<Data<R>> {
    const answer = (await this.call(route, ...args)) as { data?: unknown } | undefined;
    return (answer && "data" in answer ? answer.data : answer) as Data<R>;
  }

  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const repeatable = method.toUpperCase() === "GET" || options.idempotencyKey !== undefined;
    const backoff = new Backoff(repeatable ? this.settings.retryMs : 0, options.signal);
    for (;;) {
      try {
        const response = await this.open(method, path, options);
        const text = await response.text().catch((cause: unknown) => this.lost(cause, options.signal));
        return (text === "" ? undefined : JSON.parse(text)) as T;
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  /** Sends a request once, and returns a success whose body is unread. */
  async open(method: string, path: string, options: RequestOptions = {}): Promise<Response> {
    const { apiKey, parentId, fetch } = this.settings;
    const headers = new Headers(options.headers);
    if (apiKey) headers.set("authorization", `Bearer ${apiKey}`);
    if (parentId) headers.set("x-fountain-parent-conversation-id", parentId);
    if (options.idempotencyKey) headers.set("idempotency-key", options.idempotencyKey);
    if (options.body !== undefined) headers.set("content-type", "application/json");

    const timeoutMs = options.timeoutMs ?? this.settings.timeoutMs;
    const signals = [options.signal, timeoutMs > 0 ? AbortSignal.timeout(timeoutMs) : undefined];
    const response = await fetch(this.url(path, options.query), {
      method: method.toUpperCase(),
      headers,
      body: options.raw ?? JSON.stringify(options.body),
      signal: AbortSignal.any(signals.filter((signal) => signal !== undefined)),
    }).catch((cause: unknown) => this.lost(cause, options.signal));
    if (!response.ok) throw await refusal(response);
    return response;
  }

  url(path: string, query: object = {}): string {
    const search = new URLSearchParams();
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values as unknown].flat()) {
        if (value !== undefined && value !== null && value !== "") search.append(name, `${value as string}`);
      }
    }
    return this.settings.baseUrl + path + (search.size > 0 ? `?${search}` : "");
  }

  /** Throws what a failure to get an answer means to the caller. */
  lost(cause: unknown, signal?: AbortSignal): never {
    signal?.throwIfAborted();
    if (cause instanceof DOMException && cause.name === "TimeoutError") {
      throw new TimeoutError(`${this.settings.baseUrl} did not answer in time.`, { cause });
    }
    throw new ConnectionError(`Could not reach ${this.settings.baseUrl}.`, { cause });
  }
}
