import { Backoff, type Http } from "./http.js";
import type { Schemas } from "./routes.js";

export type Event = Schemas["Event"];

export interface StreamOptions {
  /** The id of the last event that you have. */
  after?: number;
  /** Any of acp, stdout, stderr and stage. By default, all. */
  streams?: string[];
  /** Whether events come with their blocks. They do by default. */
  blocks?: boolean;
  /** false ends the stream once it has replayed what is stored. */
  wait?: boolean;
  signal?: AbortSignal;
  /** Told each time that the stream opens or is lost. */
  onConnection?: (connected: boolean) => void;
}

/** An event, or on a stream of many conversations a signal that a list has changed. */
export type StreamItem = Event | { kind: "conversations" | "team" | "schedule"; reason: string };

/** The server sends a heartbeat every 15 seconds. */
const silenceMs = 45_000;

interface Frame {
  name: string;
  id?: string;
  data: string;
}

/** Splits text into server-sent events, however it is cut. */
class FrameReader {
  private line = "";
  private frame: Frame = { name: "", data: "" };

  *read(text: string): Generator<Frame> {
    const lines = text.split("\n");
    lines[0] = this.line + lines[0];
    this.line = lines.pop() ?? "";
    for (const line of lines) {
      const colon = line.indexOf(":");
      const [field, value] = [line.slice(0, colon), line.slice(colon + 1).trim()];
      if (field === "event") this.frame.name = value;
      else if (field === "id") this.frame.id = value;
      else if (field === "data") this.frame.data += value;
      else if (colon < 0) {
        if (this.frame.data !== "") yield this.frame;
        this.frame = { name: "", data: "" };
      }
    }
  }
}

/** Follows a stream, and reconnects from its cursor, so that nothing is missed or repeated. */
export async function* follow(http: Http, path: string, options: StreamOptions = {}): AsyncGenerator<StreamItem> {
  const query = { streams: options.streams?.join(","), blocks: options.blocks ?? true, wait: options.wait };
  const backoff = new Backoff(http.settings.retryMs, options.signal);
  for (let cursor = options.after ?? 0; ; ) {
    const before = cursor;
    const hangUp = new AbortController();
    const signal = options.signal ? AbortSignal.any([options.signal, hangUp.signal]) : hangUp.signal;
    const patiently = async <T>(step: Promise<T>): Promise<T> => {
      const timer = setTimeout(() => hangUp.abort(), silenceMs);
      try {
        return await step;
      } catch (cause) {
        if (cause instanceof Error && "status" in cause) throw cause;
        return http.lost(cause, options.signal);
      } finally {
        clearTimeout(timer);
      }
    };
    try {
      const headers: Record<string, string> = cursor > 0 ? { "last-event-id": `${cursor}` } : {};
      const response = await patiently(http.open("GET", path, { query, headers, signal, timeoutMs: 0 }));
      cursor ||= Number(response.headers.get("x-stream-cursor")); // where a stream with no cursor began
      const body = (response.body ?? new Blob().stream()).pipeThrough(new TextDecoderStream()).getReader();
      const frames = new FrameReader();
      backoff.reset();
      options.onConnection?.(true);
      for (let chunk = await patiently(body.read()); !chunk.done; chunk = await patiently(body.read())) {
        for (const { name, id, data } of frames.read(chunk.value)) {
          const item = JSON.parse(data) as Event;
          if (id) {
            item.id = cursor = Number(id);
            yield item;
          } else if (item.stage === "server") return; // the conversation has ended
          else yield { ...item, kind: name } as StreamItem;
        }
      }
      if (options.wait === false) return;
      // A stream that closes with nothing new must not be opened again in a tight loop.
      if (cursor === before) await new Promise((resolve) => setTimeout(resolve, 250));
    } catch (error) {
      if (!options.signal?.aborted) options.onConnection?.(false);
      await backoff.after(error);
    } finally {
      hangUp.abort();
    }
  }
}
