import { useEffect, useState } from "react";
import { fountain, refresh, signInAgain } from "./api";

/**
 * Keeps follow running while the page is visible, and returns what ends that.
 * A hidden page lets go, since a browser allows only six connections to a host.
 */
export function whileVisible(follow: (signal: AbortSignal) => Promise<void>): () => void {
  let current = new AbortController();
  const keep = async (signal: AbortSignal) => {
    while (!signal.aborted) {
      try {
        return await follow(signal);
      } catch (error) {
        signInAgain(error);
        await new Promise((resolve) => setTimeout(resolve, 2000));
      }
    }
  };
  const restart = () => {
    current.abort();
    current = new AbortController();
    if (!document.hidden) void keep(current.signal);
  };
  restart();
  document.addEventListener("visibilitychange", restart);
  return () => {
    current.abort();
    document.removeEventListener("visibilitychange", restart);
  };
}

/** Calls work soon, once for any number of calls meanwhile. */
export function batched(work: () => unknown, delayMs: number): () => void {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    setTimeout(() => {
      waiting = false;
      work();
    }, delayMs);
  };
}

const liveRoutes = /^GET \/api\/(conversations(\/\{id\}(\/(queue|tree|budgets|egress))?)?|team.*|sandboxes)$/;

/** Keeps the lists current, and reports whether the server can be reached. */
export function useLiveLists(): boolean {
  const [online, setOnline] = useState(true);
  useEffect(() => {
    const changed = batched(() => refresh(liveRoutes), 200);
    const onConnection = (connected: boolean) => {
      setOnline(connected);
      if (connected) changed();
    };
    return whileVisible(async (signal) => {
      const events = fountain.events({ streams: ["stage"], blocks: false, signal, onConnection });
      while (!(await events.next()).done) changed();
    });
  }, []);
  return online;
}
