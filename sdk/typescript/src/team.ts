import { Conversation, promptParams, type SendOptions } from "./conversation.js";
import { follow, type StreamItem, type StreamOptions } from "./events.js";
import type { Fountain } from "./fountain.js";
import type { Http } from "./http.js";
import { resolve } from "./resources.js";
import type { Body, Data } from "./routes.js";
import { type Accepted, Run } from "./run.js";

type Teammate = Data<"GET /api/team/{agent_id}">;

/** The team. A teammate is named by its own name, its agent's, or its agent's id. */
export class Team {
  constructor(
    private readonly http: Http,
    private readonly fountain: Fountain,
  ) {}

  readonly schedules = {
    list: async (teammate?: string) =>
      teammate ? this.http.data("GET /api/team/{agent_id}/schedules", await this.at(teammate)) : this.http.data("GET /api/team/schedules"),

    get: async (teammate: string, id: string) => this.http.data("GET /api/team/{agent_id}/schedules/{id}", { ...(await this.at(teammate)), id }),

    create: async (teammate: string, body: Body<"POST /api/team/{agent_id}/schedules">) =>
      this.http.data("POST /api/team/{agent_id}/schedules", { ...(await this.at(teammate)), body }),

    update: async (teammate: string, id: string, body: Body<"PATCH /api/team/{agent_id}/schedules/{id}">) =>
      this.http.data("PATCH /api/team/{agent_id}/schedules/{id}", { ...(await this.at(teammate)), id, body }),

    delete: async (teammate: string, id: string) => this.http.call("DELETE /api/team/{agent_id}/schedules/{id}", { ...(await this.at(teammate)), id }),

    run: async (teammate: string, id: string) => this.http.call("POST /api/team/{agent_id}/schedules/{id}/run", { ...(await this.at(teammate)), id }),
  };

  list(): Promise<Teammate[]> {
    return this.http.data("GET /api/team");
  }

  async get(teammate: string): Promise<Teammate> {
    return this.http.data("GET /api/team/{agent_id}", await this.at(teammate));
  }

  async add(agent: string, options: { name?: string; environment?: string; vault?: string } = {}): Promise<Teammate> {
    return this.http.data("POST /api/team", { body: { name: options.name, ...(await this.fountain.ids({ agent, ...options })) } });
  }

  async remove(teammate: string): Promise<void> {
    await this.http.call("DELETE /api/team/{agent_id}", await this.at(teammate));
  }

  /** null gives it its agent's name. */
  async rename(teammate: string, name: string | null): Promise<Teammate> {
    return this.http.data("PATCH /api/team/{agent_id}", { ...(await this.at(teammate)), body: { name } });
  }

  message(teammate: string, prompt: string, options: SendOptions = {}): Run {
    return new Run(this.accept(teammate, prompt, options), options);
  }

  /** Stores a message, without following its turn. */
  async accept(teammate: string, prompt: string, options: SendOptions = {}): Promise<Accepted> {
    const answer = await this.http.call("POST /api/team/{agent_id}/messages", { ...(await this.at(teammate)), ...promptParams(prompt, options) });
    return { conversation: new Conversation(this.http, answer.conversation_id), turnId: answer.turn_id, cursor: answer.cursor };
  }

  /** Its current thread. */
  async conversation(teammate: string): Promise<Conversation> {
    return new Conversation(this.http, (await this.get(teammate)).conversation.id);
  }

  /** All of its threads, newest first. */
  async history(teammate: string): Promise<Data<"GET /api/team/{agent_id}/conversations">> {
    return this.http.data("GET /api/team/{agent_id}/conversations", await this.at(teammate));
  }

  /** Starts it over, on the same machine. */
  async freshConversation(teammate: string): Promise<Conversation> {
    const { conversation } = await this.http.data("POST /api/team/{agent_id}/conversations", await this.at(teammate));
    return new Conversation(this.http, conversation.id);
  }

  commsStatus(): Promise<Data<"GET /api/team/comms">> {
    return this.http.data("GET /api/team/comms");
  }

  /** Every teammate's events, from now. */
  stream(options?: StreamOptions): AsyncGenerator<StreamItem> {
    return follow(this.http, "/api/team/stream", options);
  }

  private async at(teammate: string): Promise<{ agent_id: string }> {
    const named = async () => {
      const mates = new Map((await this.list()).map((mate) => [mate.agent_id, mate.name]));
      const agents = await this.fountain.agents.list();
      const goesBy = (id: string, name: string) => (mates.get(id)?.toLowerCase().startsWith(teammate.toLowerCase()) && mates.get(id)) || name;
      return agents.map(({ id, name }) => ({ id, name: goesBy(id, name) }));
    };
    return { agent_id: await resolve("teammate", teammate, named) };
  }
}
