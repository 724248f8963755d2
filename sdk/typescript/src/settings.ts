export interface FountainOptions {
  /** By default FOUNTAIN_API_KEY, FOUNTAIN_TOKEN or the profile's. A page on the server's own origin needs none. */
  apiKey?: string;
  /** The server, without /api. By default FOUNTAIN_BASE_URL, the profile's, a page's own origin, or this host's server. */
  baseUrl?: string;
  /** A section of the fountain command's credentials file. Only Node reads it. */
  profile?: string;
  /** Where conversations' links lead. By default, the server's own app. */
  appUrl?: string;
  fetch?: typeof fetch;
  /** How long one request may take: 30 seconds by default. */
  timeoutMs?: number;
  /** How long to keep trying a server that does not answer: a minute by default. */
  retryMs?: number;
}

export type Settings = ReturnType<typeof settle>;

/** The part of Node's process that is used here, so that no bundler meets a Node import. */
interface Process {
  env: Record<string, string | undefined>;
  getBuiltinModule?(name: "node:fs"): { existsSync(path: string): boolean; readFileSync(path: string, encoding: "utf8"): string };
}

const process = (globalThis as { process?: Process }).process;

const variable = (name: string) => process?.env[name]?.trim() || undefined;

function readProfile(name: string): Record<string, string> {
  const fs = process?.getBuiltinModule?.("node:fs");
  const path = variable("FOUNTAIN_CREDENTIALS_FILE") ?? `${variable("HOME") ?? variable("USERPROFILE")}/.fountain/credentials`;
  const values: Record<string, string> = {};
  let section = "";
  for (const line of fs?.existsSync(path) ? fs.readFileSync(path, "utf8").split("\n") : []) {
    section = /^\[(.*)\]$/.exec(line.trim())?.[1]?.trim() ?? section;
    const [, key, , value] = /^(\w+)\s*=\s*(["']?)(.*?)\2$/.exec(line.trim()) ?? [];
    if (section === name && key && value) values[key] = value;
  }
  return values;
}

export function settle(options: FountainOptions) {
  const profile = readProfile(options.profile ?? variable("FOUNTAIN_PROFILE") ?? "default");
  const page = (globalThis as { location?: Location }).location?.origin;
  const trimmed = (url: string) => url.replace(/\/+$/, "");
  const baseUrl = trimmed(options.baseUrl ?? variable("FOUNTAIN_BASE_URL") ?? profile.base_url ?? page ?? "http://127.0.0.1:4000");
  return {
    baseUrl,
    apiKey: options.apiKey ?? variable("FOUNTAIN_API_KEY") ?? variable("FOUNTAIN_TOKEN") ?? profile.api_key,
    appUrl: trimmed(options.appUrl ?? variable("FOUNTAIN_APP_URL") ?? baseUrl),
    parentId: variable("FOUNTAIN_CONVERSATION_ID"),
    fetch: options.fetch ?? fetch.bind(globalThis),
    timeoutMs: options.timeoutMs ?? 30_000,
    retryMs: options.retryMs ?? 60_000,
  };
}
