import { Conversation, promptParams, type SendOptions } from "./conversation.js";
import { follow, type StreamItem, type StreamOptions } from "./events.js";
import { Http, type RequestOptions } from "./http.js";
import { Collection, SecretHolders } from "./resources.js";
import type { Answer, Arguments, Data, Params, Route, Schemas } from "./routes.js";
import { type Accepted, Run } from "./run.js";
import { Sandbox } from "./sandbox.js";
import { type FountainOptions, settle } from "./settings.js";
import { Team } from "./team.js";

type Launch = Schemas["Launch"];

interface Sources {
  agent: string;
  vault?: string;
  environment?: string;
}

export interface LaunchOptions extends Sources, Omit<SendOptions, "steer"> {
  title?: string;
  /** Goes on with the live conversation on this channel, if there is one. */
  channelId?: string;
  /** Starts a new conversation on the channel even so. */
  fresh?: boolean;
  /** The id of a sandbox to share. */
  sandbox?: string;
  sandboxMode?: "ephemeral" | "persistent";
  /** Has no effect: the server names its machines. */
  spriteName?: string;
  repositories?: Launch["repositories"];
  cwd?: string;
  permissionPolicy?: Launch["permission_policy"];
  budget?: Launch["budget"];
  labels?: Launch["labels"];
  terminateWhenDone?: boolean;
}

/** A client of one server. */
export class Fountain {
  readonly agents: Collection<Schemas["Agent"], Schemas["AgentInput"]>;
  readonly environments: SecretHolders<Schemas["Environment"], Schemas["EnvironmentInput"], Schemas["EnvironmentSecret"]>;
  readonly vaults: SecretHolders<Schemas["Vault"], Schemas["VaultInput"], Schemas["VaultSecret"]>;
  readonly team: Team;
  private readonly http: Http;

  constructor(options: FountainOptions = {}) {
    this.http = new Http(settle(options));
    this.agents = new Collection(this.http, "agent");
    this.environments = new SecretHolders(this.http, "environment");
    this.vaults = new SecretHolders(this.http, "vault");
    this.team = new Team(this.http, this);
  }

  /** Runs a prompt in a new conversation. */
  run(prompt: string, options: LaunchOptions): Run {
    return new Run(this.launch(prompt, options), options);
  }

  /** Starts a conversation, without following its turn. */
  async launch(prompt: string, options: LaunchOptions): Promise<Accepted> {
    const params = promptParams(prompt, options);
    const { title, fresh, repositories, cwd, budget, labels } = options;
    const body: Launch = {
      ...params.body,
      ...(await this.ids(options)),
      ...{ title, fresh, repositories, cwd, budget, labels },
      channel_id: options.channelId,
      sandbox_id: options.sandbox,
      sandbox_mode: options.sandboxMode,
      permission_policy: options.permissionPolicy,
      terminate_when_done: options.terminateWhenDone,
    };
    const { data, meta } = await this.call("POST /api/conversations", { ...params, body });
    const conversation = this.resume(data.id);
    if (meta.turn_id) return { conversation, turnId: meta.turn_id, cursor: 0 };
    return conversation.accept(prompt, { ...options, idempotencyKey: `${params.idempotencyKey}:prompt` });
  }

  resume(id: string): Conversation {
    return new Conversation(this.http, id);
  }

  /** The last updated first. labels must all match. */
  conversations({ rootsOnly = true, labels = {}, limit }: { rootsOnly?: boolean; labels?: Record<string, string>; limit?: number } = {}) {
    const label = Object.entries(labels).map((pair) => pair.join(":"));
    return this.data("GET /api/conversations", { query: { roots_only: rootsOnly, label, limit } });
  }

  me(): Promise<Schemas["Me"]> {
    return this.call("GET /api/auth/me");
  }

  catalog(): Promise<Schemas["Catalog"]> {
    return this.data("GET /api/catalog");
  }

  search(q: string, options: Omit<NonNullable<Params<"GET /api/search">["query"]>, "q"> = {}): Promise<Schemas["SearchHit"][]> {
    return this.data("GET /api/search", { query: { q, ...options } });
  }

  /** The events of all of your conversations, from now. */
  events(options?: StreamOptions): AsyncGenerator<StreamItem> {
    return follow(this.http, "/api/events/stream", options);
  }

  sandboxes(): Promise<Schemas["Sandbox"][]> {
    return this.data("GET /api/sandboxes");
  }

  sandbox(id: string): Promise<Schemas["Sandbox"]> {
    return this.data("GET /api/sandboxes/{id}", { id });
  }

  /** A sandbox's files, diff, commands and previews. */
  openSandbox(id: string): Sandbox {
    return new Sandbox(this.http, id);
  }

  resetSandbox(id: string): Promise<void> {
    return this.call("DELETE /api/sandboxes/{id}", { id });
  }

  /** Has nothing to do: names are looked up each time, and so are never stale. */
  refresh(): void {}

  /** Calls any route, typed: call("GET /api/agents/{id}", { id }). */
  call<R extends Route>(route: R, ...args: Arguments<R>): Promise<Answer<R>> {
    return this.http.call(route, ...args);
  }

  /** The same, without the answer's envelope. */
  data<R extends Route>(route: R, ...args: Arguments<R>): Promise<Data<R>> {
    return this.http.data(route, ...args);
  }

  /** Calls any path, untyped. */
  request<T = unknown>(method: string, path: string, options?: RequestOptions): Promise<T> {
    return this.http.request(method, path, options);
  }

  /** Turns names into ids. */
  async ids({ agent, vault, environment }: Sources): Promise<Pick<Launch, "agent_id" | "vault_id" | "environment_id">> {
    const [agent_id, vault_id, environment_id] = await Promise.all([
      this.agents.resolve(agent),
      vault && this.vaults.resolve(vault),
      environment && this.environments.resolve(environment),
    ]);
    return { agent_id, vault_id, environment_id };
  }
}
