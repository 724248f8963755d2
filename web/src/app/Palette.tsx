import { type LucideIcon, MessageSquare, Plus, SunMoon } from "lucide-react";
import { type KeyboardEvent, useEffect, useState } from "react";
import { useApi, useMe } from "../lib/api";
import { fromNow } from "../lib/format";
import { navigate } from "../lib/router";
import { Dialog } from "../ui/Dialog";
import { placesFor } from "./places";
import { toggleTheme } from "./theme";

interface Choice {
  label: string;
  note?: string;
  icon: LucideIcon;
  go: () => void;
}

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), 120);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

export function Palette({ onClose }: { onClose: () => void }) {
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const q = useSettled(text.trim());
  const found = useApi(q ? "GET /api/search" : null, { query: { q, limit: 20 } });
  const commands: Choice[] = [
    { label: "New conversation", icon: Plus, go: () => navigate("/c/new") },
    ...placesFor(useMe()?.role).map(({ label, icon, section }) => ({ label, icon, go: () => navigate(`/${section}`) })),
    { label: "Switch theme", icon: SunMoon, go: toggleTheme },
  ];
  const choices = commands
    .filter(({ label }) => label.toLowerCase().includes(text.trim().toLowerCase()))
    .concat(
      (found.data?.data ?? []).map((hit) => ({
        label: hit.snippet,
        note: `${hit.kind} · ${fromNow(hit.ts)}`,
        icon: MessageSquare,
        go: () => navigate(`/c/${hit.conversation_id}`),
      })),
    );
  useEffect(() => {
    document.getElementById(`choice-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);

  const choose = (choice?: Choice) => {
    choice?.go();
    if (choice) onClose();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by || event.key === "Enter") event.preventDefault();
    if (by) setActive((active + by + choices.length) % choices.length || 0);
    else if (event.key === "Enter") choose(choices[active]);
  };
  return (
    <Dialog title="Search and commands" className="palette" onClose={onClose}>
      <input
        role="combobox"
        aria-label="Search conversations, or go to a page"
        aria-expanded
        aria-controls="choices"
        aria-activedescendant={choices[active] && `choice-${active}`}
        placeholder="Search conversations, or go to a page"
        value={text}
        onKeyDown={onKeyDown}
        onChange={(event) => {
          setText(event.target.value);
          setActive(0);
        }}
      />
      <ul id="choices" role="listbox" aria-label="Results">
        {choices.map((choice, i) => (
          <li key={i} id={`choice-${i}`} role="option" aria-selected={i === active} onPointerMove={() => setActive(i)} onClick={() => choose(choice)}>
            <choice.icon size={16} />
            <span className="clip">{choice.label}</span>
            <small>{choice.note}</small>
          </li>
        ))}
      </ul>
      {choices.length === 0 && <p className="muted">{found.error?.message ?? (found.data ? "Nothing matches." : "Searching…")}</p>}
    </Dialog>
  );
}
