import type { Schemas } from "fountain-sdk";
import { Copy, Pencil, Plus, Trash2 } from "lucide-react";
import { dateTime, fromNow } from "../lib/format";
import { Action } from "./Button";
import { Dialog } from "./Dialog";

const tones: Record<string, string[]> = {
  busy: ["running", "working", "pending", "starting", "building"],
  good: ["ready", "online", "active", "completed", "done", "set", "enabled", "forwarded", "delivered"],
  bad: ["failed", "disabled", "machine_offline", "refused"],
};

export function Dot({ status }: { status: string }) {
  return <i className={`dot ${Object.keys(tones).find((tone) => tones[tone]?.includes(status)) ?? ""}`} />;
}

export function Status({ status, label = status }: { status: string; label?: string }) {
  return (
    <span className="status">
      <Dot status={status} />
      {label}
    </span>
  );
}

export function Time({ at, never = "never" }: { at: string | null | undefined; never?: string }) {
  return at ? <time dateTime={at} title={dateTime(at)}>{fromNow(at)}</time> : <span className="muted">{never}</span>;
}

export function Avatar({ agent }: { agent: Schemas["Agent"] }) {
  if (agent.avatar_media_type) return <img className="avatar" alt="" src={`/api/agents/${agent.id}/avatar?v=${agent.updated_at}`} />;
  const hue = Math.round((parseInt(agent.id.slice(0, 2), 16) * 360) / 256);
  return (
    <span className="avatar" aria-hidden style={{ background: `oklch(0.48 0.11 ${hue})` }}>
      {[...agent.name][0]?.toUpperCase()}
    </span>
  );
}

export const adding = (label: string) => ({ label, icon: Plus, tone: "primary" as const });

export const editing = { label: "Edit", icon: Pencil, bare: true, tone: "quiet" as const };

export function Delete({ label = "Delete", confirm, run }: { label?: string; confirm: string; run: () => Promise<unknown> }) {
  return <Action label={label} icon={Trash2} bare tone="quiet" confirm={confirm} run={run} />;
}

/** Shows a secret that the server will never show again. */
export function ShownOnce({ title, secret, onClose }: { title: string; secret: string | undefined; onClose: () => void }) {
  return (
    secret && (
      <Dialog title={title} onClose={onClose}>
        <p>Copy it now. It is not shown again.</p>
        <pre className="secret">{secret}</pre>
        <footer>
          <Action label="Copy" icon={Copy} tone="primary" done="Copied." run={async () => navigator.clipboard.writeText(secret)} />
        </footer>
      </Dialog>
    )
  );
}
