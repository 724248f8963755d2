import { useEffect } from "react";
import { navigate } from "../lib/router";
import { Dialog } from "../ui/Dialog";
import { places } from "./places";

/** Opens the next or the previous entry of the list that is on screen. */
function step(by: number): void {
  const links = [...document.querySelectorAll<HTMLAnchorElement>(".entries a")];
  links[links.findIndex((link) => link.ariaCurrent) + by]?.click();
}

export function useShortcuts(open: (overlay: "palette" | "help") => void): void {
  useEffect(() => {
    let previous = "";
    const alone: Record<string, () => void> = {
      "/": () => open("palette"),
      "?": () => open("help"),
      n: () => navigate("/c/new"),
      j: () => step(1),
      k: () => step(-1),
      r: () => document.querySelector<HTMLElement>(".composer textarea")?.focus(),
    };
    const actionOf = ({ key, target, metaKey, ctrlKey, altKey }: KeyboardEvent) => {
      if ((target as Element).closest(".xterm")) return undefined;
      if (metaKey || ctrlKey || altKey) return key === "k" && !altKey ? alone["/"] : undefined;
      if ((target as Element).closest("input, textarea, select, dialog")) return undefined;
      const place = previous === "g" && places.find((one) => one.key === key);
      return place ? () => navigate(`/${place.section}`) : alone[key];
    };
    const onKey = (event: KeyboardEvent) => {
      const action = actionOf(event);
      previous = event.key;
      if (action) event.preventDefault();
      action?.();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [open]);
}

export function ShortcutHelp({ onClose }: { onClose: () => void }) {
  const shortcuts = [
    ["/", "Search and commands; also Ctrl-K or ⌘K"],
    ["n", "New conversation"],
    ["j k", "Next and previous in the list"],
    ["r", "Reply"],
    ...places.filter(({ key }) => key).map(({ key, label }) => [`g ${key}`, label]),
  ];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl className="facts">
        {shortcuts.map(([keys, effect]) => (
          <div key={keys}>
            <dt><kbd>{keys}</kbd></dt>
            <dd>{effect}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
