import { FountainError } from "./errors.js";
import type { Http } from "./http.js";
import type { Params, Schemas } from "./routes.js";

interface ReadOptions {
  /** Leaves secrets' values in the answer. */
  reveal?: boolean;
}

function decode(text: string, encoding: string): Uint8Array {
  return encoding === "base64" ? Uint8Array.from(atob(text), (character) => character.charCodeAt(0)) : new TextEncoder().encode(text);
}

/** A handle on a sandbox. Each call wakes it if it is parked. A relative path starts where its agent works. */
export class Sandbox {
  private readonly path: string;

  constructor(
    private readonly http: Http,
    readonly id: string,
  ) {
    this.path = `/api/sandboxes/${encodeURIComponent(id)}`;
  }

  files(path?: string): Promise<Schemas["Listing"]> {
    return this.http.data("GET /api/sandboxes/{id}/files", { id: this.id, query: { path } });
  }

  /** A file's bytes. For one over 8 MiB, use archive. */
  async readFile(path: string, options: ReadOptions = {}): Promise<Uint8Array> {
    const file = await this.http.data("GET /api/sandboxes/{id}/file", { id: this.id, query: { path, ...options } });
    if (file.truncated) throw new FountainError(`${file.path} has ${file.size} bytes, too many to read whole. Use archive.`);
    return decode(file.content, file.encoding);
  }

  /** Replaces a file. mode is octal, such as "755". */
  async writeFile(path: string, content: BodyInit, mode?: string): Promise<void> {
    await this.http.open("PUT", `${this.path}/file`, { query: { path, mode }, raw: content, timeoutMs: 0 });
  }

  /** A directory or a file, as a response whose body is a tar. */
  archive(path?: string, options: ReadOptions = {}): Promise<Response> {
    return this.http.open("GET", `${this.path}/archive`, { query: { path, ...options }, timeoutMs: 0 });
  }

  /** All that has changed in its repository. patch is for git apply. */
  async diff(query: Params<"GET /api/sandboxes/{id}/diff">["query"] = {}): Promise<Schemas["Diff"] & { patch: Uint8Array }> {
    const { data } = await this.http.request<{ data: Schemas["Diff"] }>("GET", `${this.path}/diff`, { query, timeoutMs: 0 });
    return { ...data, patch: decode(data.diff, data.encoding) };
  }

  gitStatus(path?: string): Promise<Schemas["GitStatus"]> {
    return this.http.data("GET /api/sandboxes/{id}/git-status", { id: this.id, query: { path } });
  }

  async exec(command: string, options: Omit<Schemas["Command"], "command"> = {}): Promise<Schemas["CommandResult"]> {
    const body = { command, ...options };
    return (await this.http.request<{ data: Schemas["CommandResult"] }>("POST", `${this.path}/exec`, { body, timeoutMs: 0 })).data;
  }

  /** A link that opens what it serves. */
  preview(body: Schemas["PreviewRequest"] = {}): Promise<Schemas["PreviewLink"]> {
    return this.http.data("POST /api/sandboxes/{id}/preview", { id: this.id, body });
  }
}
