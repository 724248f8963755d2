import { useEffect, useRef } from "react";

/** Calls reread whenever version changes. */
export function useReread(version: string, reread: () => Promise<unknown>): void {
  const seen = useRef(version);
  useEffect(() => {
    if (seen.current !== version) void reread();
    seen.current = version;
  }, [version, reread]);
}
