import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./app/App";
import { applyTheme } from "./app/theme";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/conversation.css";

// The server also serves /audit and /team, as addresses to share.
if (location.pathname !== "/") history.replaceState(null, "", `/${location.hash || `#${location.pathname}${location.search}`}`);
applyTheme();

createRoot(document.getElementById("app") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
