// The end-to-end suite runs this, against a real server. Each test goes on from the one before.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, afterEach, test } from "node:test";
import axe from "axe-core";
import { Fountain } from "fountain-sdk";
import { signIn } from "./browser.js";

const fountain = new Fountain();
const { browser, page, enter } = await signIn();
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (message) => /Content Security Policy/.test(message.text()) && problems.push(message.text()));
page.on("request", (request) => /^https?:\/\/(?!127\.0\.0\.1|[^/]+\.localhost)/.test(request.url()) && problems.push(request.url()));
after(() => browser.close());
afterEach(() => assert.deepEqual(problems.splice(0), []));

const control = (action) => fetch(`${process.env.CONTROL_URL}/${action}`, { method: "POST" });
const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const field = (label) => page.getByLabel(label, { exact: true }).last();
const see = (text, within = page) => within.getByText(text).first().waitFor();
const transcript = page.getByRole("log");
const dialog = page.getByRole("dialog").last();
const go = (name) => page.getByRole("navigation").getByRole("link", { name, exact: true }).click();

async function send(prompt) {
  await field("Prompt").fill(prompt);
  await field("Prompt").press("Enter");
  await page.waitForFunction(() => document.querySelector(".composer textarea")?.value === "");
}

async function fillIn(opener, values, submit = "Save") {
  await button(opener).first().click();
  for (const [label, value] of Object.entries(values)) {
    if (await field(label).evaluate((element) => element.tagName === "SELECT")) await field(label).selectOption(value);
    else await field(label).fill(value);
  }
  await button(submit, dialog).click();
}

/** Checks what is on screen for accessibility and for overflow, at both widths and in both themes. */
async function inspect(name) {
  await page.evaluate(axe.source);
  for (const [width, height] of [[390, 800], [1440, 900]]) {
    await page.setViewportSize({ width, height });
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${width}-${colorScheme}.png` });
      if ((width === 390) !== (colorScheme === "dark")) continue; // each width and each theme once
      const { violations } = await page.evaluate(() => globalThis.axe.run({ iframes: false, resultTypes: ["violations"] }));
      for (const { id, impact, nodes } of violations) {
        if (impact === "serious" || impact === "critical") problems.push(`${name} at ${width}: ${id}: ${nodes[0].html.slice(0, 200)}`);
      }
      if (await page.evaluate(() => ["html", "main"].some((tag) => document.querySelector(tag).scrollWidth > innerWidth))) problems.push(`${name} overflows at ${width}`);
    }
  }
}

test("from first sign-in to a finished turn", async () => {
  await enter();
  await field("Key").fill("sk-ant-wrong");
  await button("Continue").click();
  await page.getByRole("alert").waitFor();
  await inspect("welcome");
  await field("Key").fill(process.env.MODEL_KEY);
  await button("Continue").click();
  await field("Model").waitFor();
  await button("Continue").click();
  await field("Prompt").fill("#shell git init -q app && cd app && echo 'export const limit = 10;' > limits.ts && git add . && git commit -qm Start\n#say Ready.");
  await button("Start").click();
  await see("Worked for", transcript);
  await see("Prepare the sandbox", transcript);
});

test("a form shows the server's objection on its field", async () => {
  await go("Agents");
  await fillIn("Edit", { "Permission policy": "default=sometimes" });
  await page.locator("textarea[aria-invalid=true]").waitFor();
  await inspect("agent-form");
  await field("Permission policy").fill("edit=ask");
  await button("Save").click();
  await dialog.waitFor({ state: "detached" });
  assert.deepEqual((await fountain.agents.get("engineer")).permission_policy, { edit: "ask" });
});

test("a permission request, a queued prompt and an edit", async () => {
  await go("Conversations");
  await page.keyboard.press("j");
  await send("#write /home/sprite/app/retry.ts export const retries = 3;");
  await button("Allow").waitFor();
  const reply = "## Done\n\nRetries are now **bounded**, in `retry.ts`:\n\n```ts\nexport const retries = 3; // each waits twice as long\n```\n\n- Tests pass\n- No other file changed";
  await send(`#think Summing up.\n#say ${JSON.stringify(reply)}`);
  await see("Queued");
  await inspect("permission");
  await button("Allow").click();
  await see("Allowed.", transcript);
  await transcript.locator(".added", { hasText: "retries = 3" }).waitFor();
  await transcript.locator(".hljs-keyword").first().waitFor();
  await transcript.getByText("Worked for").nth(2).waitFor();
});

test("the side panes", async () => {
  const pane = page.getByRole("tabpanel");
  const open = (name) => page.getByRole("tab", { name }).click();
  await button("Side pane").click();
  await button("app", pane).click();
  await see("limits.ts", pane);
  await inspect("files");
  await pane.getByText("limits.ts").click();
  await see("export", pane);
  await open("Diff");
  await see("+export const retries = 3;", pane);
  await inspect("diff");
  await open("Terminal");
  await pane.locator(".xterm").waitFor();
  await page.keyboard.type("echo Hello $((6*7)) > index.html; python3 -m http.server 8000 &>/dev/null & until curl -s localhost:8000; do sleep 0.1; done\n");
  await see("Hello 42", pane);
  await inspect("terminal");
  await open("Preview");
  await button("Open").click();
  await see("Hello 42", page.frameLocator("iframe"));
  await inspect("preview");
  for (const [name, text] of [["Egress", "api.anthropic.com"], ["Tree", "no other agent"], ["Log", "turn/done"]]) {
    await open(name);
    await see(text, pane);
    await inspect(name.toLowerCase());
  }
  await button("Side pane").click();
});

test("what an agent writes stays text, and a pasted image is sent", async () => {
  const hostile = '![leak](https://example.com/a.png) <img src="https://example.com/b.png" onerror="alert(1)"> [click](javascript:alert(1))';
  await field("Prompt").evaluate(async (composer) => {
    const canvas = new OffscreenCanvas(8, 8);
    canvas.getContext("2d");
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([await canvas.convertToBlob()], "a.png", { type: "image/png" }));
    composer.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  });
  await page.getByAltText("Attachment 1").waitFor();
  await send(`#say ${hostile}`);
  await see("[image: leak]", transcript);
  await page.getByAltText("Image 1 of the prompt").waitFor();
  assert.equal(await transcript.locator(".markdown img, a[href^=javascript]").count(), 0);
});

test("search, fork and terminate", async () => {
  await transcript.getByText("Worked for").nth(3).waitFor();
  const original = page.url();
  await go("Agents");
  await page.keyboard.press("Control+k");
  await page.keyboard.type("bounded");
  await page.getByRole("option", { name: /bounded/ }).first().waitFor();
  await inspect("palette");
  await page.keyboard.press("Enter");
  await page.waitForURL(original);
  await button("Fork").click();
  await see("Forked from another conversation.");
  await button("Terminate").click();
  await button("Terminate", dialog).click();
  await see("The conversation has ended.");
});

test("a restart of the server leaves no gap and no repeat", async () => {
  await fountain.agents.create({ name: "counter", runtime: "shell", description: "Counts things" });
  await page.goto("/#/c/new");
  await page.reload();
  await field("Agent").selectOption("counter");
  await inspect("new");
  await send("for i in $(seq 400); do echo n$i; sleep 0.01; done; sleep 600");
  await see(/n20\b/, transcript);
  await control("kill");
  await see("The server cannot be reached");
  await control("start");
  await see(/n400\b/, transcript);
  assert.deepEqual((await transcript.locator(".text-item").allTextContents()).join("\n").split("\n"), Array.from({ length: 400 }, (_, i) => `n${i + 1}`));
  await button("Interrupt").click();
  await see("Interrupted after", transcript);
  await page.getByText("The server cannot be reached").waitFor({ state: "detached" });
});

test("a team exchange and a schedule", async () => {
  await fountain.agents.create({ name: "lead", runtime: "claude", model: "anthropic/claude-sonnet-4-6" });
  await page.goto("/team");
  await fillIn("Add a teammate", { Agent: "counter" }, "Add");
  await page.getByRole("heading", { name: "counter" }).waitFor();
  await fillIn("Add a teammate", { Agent: "lead", Name: "Planner" }, "Add");
  await page.getByRole("heading", { name: "Planner" }).waitFor();
  await send('#mcp fountain-team send_to_teammate {"teammate":"counter","message":"echo sum $((6*7))","queue":true}');
  await see("Worked for", transcript);
  await inspect("team");
  await page.getByRole("link", { name: /^counter/ }).click();
  await see("sum 42", transcript);
  await button("Schedules").click();
  await fillIn("New schedule", { Name: "Stand-up", Prompt: "date" });
  await see("At 09:00 AM, Monday through Friday", page.getByRole("table"));
  await inspect("schedules");
  await button("Close").click();
  await button("History").click();
  await see("The current one");
  await button("Close").click();
});

test("every page of the console", async () => {
  const receiver = createServer((_, response) => response.end()).listen(0, "127.0.0.1").unref();
  const row = (text) => page.getByRole("row", { name: text }).first().waitFor();
  const pages = {
    Agents: () => row("engineer"),
    Environments: async () => {
      await fillIn("New environment", { Name: "web" });
      await button("Add a repository").click();
      await field("URL").fill("https://example.com/app.git");
      await field("Path").fill("/home/sprite/app");
      await field("Variables").fill("MODE = test");
      await button("Save").click();
      await see("Saved.");
      assert.deepEqual((await fountain.environments.get("web")).env_vars, { MODE: "test" });
      await inspect("environment");
      await go("Environments");
      await row("web");
    },
    Vaults: async () => {
      await fillIn("New vault", { Name: "staging" });
      await fillIn("Add a secret", { Name: "API_TOKEN", Value: "a-secret-value" });
      await row("API_TOKEN");
    },
    "Secret bindings": () => fillIn("New binding", { Secret: "API_TOKEN", Host: "api.example.com" }).then(() => row("api.example.com")),
    Models: () => fillIn("Add an endpoint", { Name: "gateway", "Base URL": "https://gateway.example.com" }).then(() => row("gateway")),
    Sandboxes: () => row("counter"),
    Runners: () => see("No runners yet"),
    Webhooks: async () => {
      await fillIn("New webhook", { URL: `http://127.0.0.1:${receiver.address().port}/hook` });
      await button("Close", page.getByRole("dialog", { name: "Its signing secret" })).click();
      await page.getByRole("link", { name: "/hook" }).click();
      await button("Send a test").click();
      while ((await page.getByRole("row", { name: "200" }).count()) === 0) await button("Refresh").click();
    },
    "Audit trail": async () => {
      await page.goto("/audit?action_prefix=vault.");
      await row("vault.created");
      assert.equal(await page.getByRole("row", { name: "agent.created" }).count(), 0);
    },
    "API keys": async () => {
      await fillIn("New key", { Name: "laptop" });
      assert.ok((await new Fountain({ apiKey: await page.locator(".secret").textContent() }).me()).id);
      await button("Close", page.getByRole("dialog", { name: "Your new key" })).click();
      await row("laptop");
    },
    "Usage and billing": () => see("Tokens by agent"),
    Settings: () => button("Make an export").click().then(() => see("Download")),
    "Report a problem": async () => {
      await field("What happened?").fill("The fork button is hard to find.");
      await button("Send").click();
      await row("hard to find");
    },
    Admin: async () => {
      await fillIn("Edit", { "Sandboxes at once": "37" });
      await row("of 37");
    },
  };
  for (const [name, use] of Object.entries(pages)) {
    await go(name);
    await use();
    await page.locator(".loading, dialog").first().waitFor({ state: "detached" });
    await inspect(name.toLowerCase().replaceAll(" ", "-"));
  }
  await button("Sign out").click();
  await page.waitForURL(/auth\/login/);
  await page.goto("/#/agents");
  await page.waitForURL(/auth\/login/);
});
