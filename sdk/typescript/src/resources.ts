import { ResolutionError } from "./errors.js";
import type { Http } from "./http.js";

interface Named {
  id: string;
  name: string;
}

const uuid = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Finds the id of the one thing that has an id, a name, or the start of either, in any case. */
export async function resolve(kind: string, wanted: string, list: () => Promise<Named[]>): Promise<string> {
  if (uuid.test(wanted)) return wanted;
  const [all, folded] = [await list(), wanted.toLowerCase()];
  const tests = [
    (one: Named) => one.name === wanted,
    (one: Named) => one.name.toLowerCase() === folded,
    (one: Named) => wanted !== "" && (one.name.toLowerCase().startsWith(folded) || one.id.startsWith(folded)),
  ];
  const [match, ...others] = tests.map((test) => all.filter(test)).find((found) => found.length > 0) ?? [];
  const names = (some: Named[]) => some.map(({ name }) => name).join(", ") || "none";
  if (!match) throw new ResolutionError(`No ${kind} is named "${wanted}". There are: ${names(all.slice(0, 20))}.`);
  if (others.length > 0) throw new ResolutionError(`"${wanted}" could be any ${kind} of: ${names([match, ...others])}.`);
  return match.id;
}

/** Agents, environments or vaults. Each method takes a name wherever it takes an id. */
export class Collection<Item extends Named, Input> {
  constructor(
    protected readonly http: Http,
    private readonly kind: string,
  ) {}

  async list(search = ""): Promise<Item[]> {
    const items = await this.data<Item[]>("GET", `/api/${this.kind}s`);
    return items.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  }

  resolve(name: string): Promise<string> {
    return resolve(this.kind, name, () => this.list());
  }

  async get(name: string): Promise<Item> {
    return this.data("GET", await this.path(name));
  }

  create(input: Input): Promise<Item> {
    return this.data("POST", `/api/${this.kind}s`, input);
  }

  async update(name: string, patch: Input): Promise<Item> {
    return this.data("PATCH", await this.path(name), patch);
  }

  async delete(name: string): Promise<void> {
    await this.http.request("DELETE", await this.path(name));
  }

  protected async path(name: string): Promise<string> {
    return `/api/${this.kind}s/${await this.resolve(name)}`;
  }

  protected async data<T>(method: string, path: string, body?: unknown): Promise<T> {
    return (await this.http.request<{ data: T }>(method, path, { body })).data;
  }
}

/** A collection whose items hold secrets, which can be written but never read back. */
export class SecretHolders<Item extends Named, Input, Secret> extends Collection<Item, Input> {
  readonly secrets = {
    list: async (holder: string) => this.data<Secret[]>("GET", `${await this.path(holder)}/secrets`),

    set: async (holder: string, key: string, value: string) => this.data<Secret>("POST", `${await this.path(holder)}/secrets`, { key, value }),

    setAll: async (holder: string, values: Record<string, string>): Promise<Secret[]> => {
      const id = await this.resolve(holder);
      return Promise.all(Object.entries(values).map(([key, value]) => this.secrets.set(id, key, value)));
    },

    delete: async (holder: string, key: string): Promise<void> => {
      await this.http.request("DELETE", `${await this.path(holder)}/secrets/${encodeURIComponent(key)}`);
    },
  };
}
