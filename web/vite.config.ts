import { defineConfig } from "vite";

const server = "http://127.0.0.1:4000";

export default defineConfig({
  // The content security policy allows no inline script, and there is no host but the server.
  build: { modulePreload: { polyfill: false }, assetsInlineLimit: 0, cssTarget: ["chrome123", "firefox120", "safari17.5"], rolldownOptions: { checks: { moduleLevelDirective: false } } },
  server: { proxy: { "/api": { target: server, ws: true }, "/auth": server } },
});
