import * as icons from "lucide-react";
import { type ComponentType, lazy } from "react";
import { Conversations } from "../conversation/Conversations";

export interface Place {
  /** The first part of its address. */
  section: string;
  label: string;
  icon: icons.LucideIcon;
  page: ComponentType<{ id?: string }>;
  /** The sidebar's heading that it comes under. */
  group: string;
  /** The key that goes there, after g. */
  key?: string;
}

const consolePage = (name: keyof typeof import("../console")) => lazy(async () => ({ default: (await import("../console"))[name] }));

export const places: Place[] = [
  { group: "", section: "c", label: "Conversations", key: "c", icon: icons.MessagesSquare, page: Conversations },
  { group: "", section: "team", label: "Team", key: "t", icon: icons.Users, page: lazy(() => import("../team/Team")) },
  { group: "Set up", section: "agents", label: "Agents", key: "a", icon: icons.Bot, page: consolePage("Agents") },
  { group: "Set up", section: "environments", label: "Environments", key: "e", icon: icons.Layers, page: consolePage("Environments") },
  { group: "Set up", section: "vaults", label: "Vaults", key: "v", icon: icons.Vault, page: consolePage("Vaults") },
  { group: "Set up", section: "bindings", label: "Secret bindings", icon: icons.ShieldCheck, page: consolePage("Bindings") },
  { group: "Set up", section: "models", label: "Models", key: "m", icon: icons.Sparkles, page: consolePage("Models") },
  { group: "Run", section: "sandboxes", label: "Sandboxes", key: "s", icon: icons.Box, page: consolePage("Sandboxes") },
  { group: "Run", section: "runners", label: "Runners", icon: icons.Server, page: consolePage("Runners") },
  { group: "Run", section: "webhooks", label: "Webhooks", icon: icons.Webhook, page: consolePage("Webhooks") },
  { group: "Run", section: "audit", label: "Audit trail", icon: icons.ScrollText, page: consolePage("Audit") },
  { group: "Account", section: "keys", label: "API keys", icon: icons.KeyRound, page: consolePage("Keys") },
  { group: "Account", section: "usage", label: "Usage and billing", key: "u", icon: icons.ChartColumn, page: consolePage("Usage") },
  { group: "Account", section: "account", label: "Settings", icon: icons.Settings, page: consolePage("Account") },
  { group: "Account", section: "support", label: "Report a problem", icon: icons.LifeBuoy, page: consolePage("Support") },
  { group: "Account", section: "admin", label: "Admin", icon: icons.Crown, page: consolePage("Admin") },
];

export const placesFor = (role: string | undefined) => places.filter(({ section }) => section !== "admin" || role === "admin");
