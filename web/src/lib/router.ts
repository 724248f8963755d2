import { useSyncExternalStore } from "react";

function subscribe(changed: () => void) {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

/** The address after the #, such as /c/ID?pane=diff. */
export function useLocation() {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [path = "", search] = hash.slice(1).split("?");
  const [section = "", id] = path.split("/").filter(Boolean);
  return { section, id, query: new URLSearchParams(search) };
}

export function navigate(path: string): void {
  location.hash = path;
}

/** Changes the query of the address, leaving out what is blank. */
export function setQuery(values: Record<string, string | undefined>): void {
  const [path = "", search] = location.hash.split("?");
  const query = new URLSearchParams(search);
  for (const [name, value] of Object.entries(values)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  location.replace(query.size > 0 ? `${path}?${query}` : path);
}
