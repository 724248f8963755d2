export type Values = Record<string, unknown>;

export interface Field {
  /** Its place in the request, such as "budget.tokens". */
  name: string;
  label: string;
  /** lines is a list, one to a line; pairs is a map, as NAME=value lines; rows is a list of objects. */
  kind?: "text" | "password" | "email" | "number" | "date" | "prose" | "code" | "check" | "select" | "several" | "lines" | "pairs" | "json" | "rows" | "image";
  /** Values and their labels. On a text field they are only suggested. */
  options?: (readonly [value: string, label: string] | string)[];
  /** The fields of each row. */
  columns?: Field[];
  hint?: string;
  placeholder?: string;
  required?: boolean;
  /** What to send if it is left blank, where that is not the kind's own empty value. With several, it adds the choice "any". */
  blank?: null;
  /** Folds it away under "More". */
  advanced?: boolean;
}

export const named = (things: { id: string; name: string }[] = []) => things.map(({ id, name }) => [id, name] as const);

export const optional = (label: string, things?: { id: string; name: string }[]) => [["", label] as const, ...named(things)];

export const valueAt = (values: unknown, name: string) => name.split(".").reduce((inner, key) => (inner as Values | undefined)?.[key], values);

/** Turns a stored value into what its input holds. */
export function toInput({ kind, options, blank }: Field, value: unknown): unknown {
  switch (kind) {
    case "check":
    case "image":
      return value;
    case "several":
    case "rows":
      return value ?? (blank === null ? "any" : []);
    case "lines":
      return ((value ?? []) as string[]).join("\n");
    case "pairs":
      return Object.entries((value ?? {}) as Record<string, string>)
        .map(([name, text]) => `${name}=${/^["\s]|\s$|\n/.test(text) ? JSON.stringify(text) : text}`)
        .join("\n");
    case "json":
      return Object.keys(value ?? {}).length > 0 ? JSON.stringify(value, null, 2) : "";
    case "select":
      return value ?? [options?.[0]].flat()[0] ?? "";
    default:
      return `${(value as string | undefined) ?? ""}`;
  }
}

const lines = (text: string) => text.split("\n").map((line) => line.trim()).filter(Boolean);

function pair(line: string): [string, unknown] {
  const [, name, value = ""] = /^([^=]+?)\s*=\s*(.*)$/.exec(line) ?? [];
  if (!name) throw new Error(`"${line}" must be NAME=value`);
  return [name, /^".*"$/.test(value) ? JSON.parse(value) : value];
}

/** The reverse of toInput. It throws what is wrong with the input. */
export function fromInput(field: Field, input: unknown): unknown {
  if (field.blank === null && input === (field.kind === "several" ? "any" : "")) return null;
  const text = input as string;
  switch (field.kind) {
    case "check":
      return Boolean(input);
    case "number":
      return text === "" ? undefined : Number(text);
    case "date":
      return text === "" ? undefined : new Date(text).toISOString();
    case "lines":
      return lines(text);
    case "pairs":
      return Object.fromEntries(lines(text).map(pair));
    case "json":
      return text.trim() === "" ? null : JSON.parse(text);
    default:
      return input;
  }
}

/** Sets a field in a request. Its siblings that have no field keep their stored values. */
export function assign(request: Values, stored: unknown, name: string, value: unknown): void {
  const [outer = "", inner] = name.split(".");
  request[outer] = inner ? { ...((request[outer] ?? valueAt(stored, outer)) as Values), [inner]: value } : value;
}
