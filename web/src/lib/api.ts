import { type Answer, type Arguments, AuthError, Fountain, type Route } from "fountain-sdk";
import useSWR, { mutate, type SWRConfiguration } from "swr";

/** It sends no key, so the browser's session signs each request. */
export const fountain = new Fountain();

export function signInAgain(error: unknown): void {
  if (error instanceof AuthError) location.assign(`/auth/login?next=${encodeURIComponent(`/${location.hash}`)}`);
}

export const loadingRules: SWRConfiguration = { onError: signInAgain, shouldRetryOnError: false, dedupingInterval: 0 };

export interface Loaded<T> {
  data: T | undefined;
  error: Error | undefined;
  /** Reads it again. */
  mutate: () => Promise<unknown>;
}

/** Reads a route, and again whenever it is refreshed or the window regains focus. null reads nothing. */
export function useApi<R extends Route>(route: R | null, ...args: Arguments<R>): Loaded<Answer<R>> {
  return useSWR<Answer<R>, Error>(route && [route, ...args], () => fountain.call(route as R, ...args));
}

/** Reads again what is on screen: the routes that match, or all but those that wake a sandbox. */
export function refresh(routes = /^GET \/api\/(?!sandboxes\/\{id\}\/)/): Promise<unknown> {
  return mutate((key) => Array.isArray(key) && routes.test(key[0] as string));
}

export const useMe = () => useApi("GET /api/auth/me").data;
export const useCatalog = () => useApi("GET /api/catalog").data?.data;
export const useAgents = () => useApi("GET /api/agents").data?.data;
export const useEnvironments = () => useApi("GET /api/environments").data?.data;
export const useVaults = () => useApi("GET /api/vaults").data?.data;
