// The end-to-end suite runs this, against a real server.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { AuthError, ConnectionError, ConversationBusyError, Fountain, NotFoundError, ResolutionError, ValidationError } from "fountain-sdk";

const fountain = new Fountain();
const control = (action) => fetch(`${process.env.CONTROL_URL}/${action}`, { method: "POST" });
const agent = (await fountain.agents.create({ name: "Shell", runtime: "shell" })).name;

test("the packed SDK runs a prompt from an empty project", async () => {
  await fountain.vaults.create({ name: "staging" });
  await fountain.vaults.secrets.setAll("stag", { WHO: "007", OTHER: "x" });
  const cwd = mkdtempSync(join(tmpdir(), "project"));
  execFileSync("npm", ["pack", "--offline", "--ignore-scripts", "--silent", "-w", "sdk/typescript", "--pack-destination", cwd]);
  writeFileSync(join(cwd, "package.json"), '{"type":"module"}');
  execFileSync("npm", ["install", "--offline", "--silent", "./fountain-sdk-0.1.0.tgz"], { cwd });
  const program = `import { Fountain } from "fountain-sdk";
    console.log((await new Fountain().run("echo hello $WHO", { agent: "shell", vault: "staging" })).text);`;
  assert.equal(execFileSync("node", ["--input-type=module", "-e", program], { cwd, encoding: "utf8" }), "hello 007\n");
});

test("a turn and a prompt both outlive the server, with no gap and no repeat", async () => {
  const run = fountain.run('for i in $(seq 300); do echo "é$i"; sleep 0.01; done', { agent });
  let streamed = "";
  let queued;
  for await (const text of run.textStream) {
    streamed += text;
    if (!queued) {
      await control("kill");
      queued = fountain.resume(run.id).send("echo after", { queue: true });
      await control("start");
    }
  }
  assert.deepEqual(streamed.trim().split("\n"), Array.from({ length: 300 }, (_, i) => `é${i + 1}`));
  const { state, text, turnNumber } = await run;
  assert.deepEqual([state, text, turnNumber], ["done", streamed.trim(), 1]);
  assert.equal((await queued).text, "after");
});

test("a launch whose answer is lost is made once", async () => {
  let lost = false;
  const flaky = new Fountain({
    fetch: async (url, init) => {
      const response = await fetch(url, init);
      if (init.method !== "POST" || lost) return response;
      lost = true;
      throw new TypeError("the connection was reset");
    },
  });
  await flaky.run("true", { agent, labels: { try: "once" } });
  assert.equal((await fountain.conversations({ labels: { try: "once" } })).length, 1);
});

test("a real agent's tools and permission requests", async () => {
  const run = fountain.run("#shell touch made && echo $((6 * 7))", { agent: "eng", permissionPolicy: { execute: "ask" }, collectEvents: true });
  const types = new Set();
  for await (const event of run) {
    types.add(event.type);
    if (event.type === "permission") await run.answer(event.requestId, event.options.find(({ kind }) => kind === "allow_once").optionId);
  }
  const result = await run;
  assert.match(result.text, /42/);
  assert.equal(result.toolsUsed.length, 1);
  assert.equal(result.events.at(-1).state, "done");
  assert.deepEqual([...types].sort(), ["block", "conversation", "event", "permission", "text", "tool", "turn-end", "turn-start"]);
});

test("how turns end, and channels", async () => {
  const failed = await fountain.run("exit 3", { agent, channelId: "chat" });
  assert.deepEqual([failed.state, failed.exitCode, failed.status], ["failed", 3, "idle"]);
  const slow = await fountain.run("sleep 60", { agent, channelId: "chat", timeoutMs: 1000 });
  assert.deepEqual([slow.state, slow.conversationId], ["timeout", failed.conversationId]);

  const conversation = fountain.resume(slow.conversationId);
  await assert.rejects(async () => conversation.send("true"), (error) => error instanceof ConversationBusyError && error.retryable);
  const withdrawn = conversation.send("echo never", { queue: true });
  await withdrawn.conversationId;
  await conversation.withdraw((await conversation.queue())[0].id);
  assert.equal((await withdrawn).state, "interrupted");
  await conversation.terminate();
  const history = await conversation.history({ limit: 2 });
  assert.equal(history.at(-1).stage, "terminate");
  assert.equal(history.at(-1).id, await conversation.cursor());
  const replayed = [];
  for await (const event of conversation.events({ wait: false })) replayed.push(event);
  assert.deepEqual(replayed, history);
});

test("files, forks and a token for a browser", async () => {
  const parent = await fountain.run("git init -q app", { agent }).conversation;
  await parent.send("true", { queue: true });
  await (await parent.sandbox()).writeFile("app/bytes", new Uint8Array([0, 255]));
  const fork = await parent.fork();
  const sandbox = await fork.sandbox();
  assert.deepEqual(await sandbox.readFile("app/bytes"), new Uint8Array([0, 255]));
  assert.match(new TextDecoder().decode((await sandbox.diff()).patch), /GIT binary patch/);
  assert.equal((await sandbox.exec("exit 2")).exit_code, 2);

  const browser = new Fountain({ apiKey: (await fork.token({ scope: "prompt" })).token });
  assert.equal((await browser.resume(fork.id).send("ls app")).text, "bytes");
  await assert.rejects(browser.resume(parent.id).get(), NotFoundError);
});

test("a team", async () => {
  await fountain.team.add(agent, { name: "Sam" });
  assert.equal((await fountain.team.message("sam", "echo hi", { queue: true })).text, "hi");
  const schedule = await fountain.team.schedules.create("Sam", { cron: "@daily", prompt: "date" });
  assert.deepEqual((await fountain.team.schedules.list()).map(({ id }) => id), [schedule.id]);
  await fountain.team.freshConversation(agent);
  assert.equal((await fountain.team.history("Sam")).length, 2);
  await fountain.team.remove("Sam");
  assert.deepEqual(await fountain.team.list(), []);
});

test("errors", async () => {
  await assert.rejects(fountain.agents.create({ name: "" }), (error) => error instanceof ValidationError && "name" in error.fieldErrors);
  await assert.rejects(async () => fountain.run("hi", { agent: "nobody" }), ResolutionError);
  await assert.rejects(new Fountain({ apiKey: "wrong" }).me(), (error) => error instanceof AuthError && error.code === "api_key_invalid");
  await control("kill");
  await assert.rejects(new Fountain({ retryMs: 200 }).me(), ConnectionError);
  await control("start");
});

test("a profile saved on Windows", async () => {
  const { FOUNTAIN_API_KEY, FOUNTAIN_BASE_URL } = process.env;
  process.env.FOUNTAIN_CREDENTIALS_FILE = join(mkdtempSync(join(tmpdir(), "home")), "credentials");
  writeFileSync(process.env.FOUNTAIN_CREDENTIALS_FILE, `\uFEFF[work]\r\n# mine\r\napi_key = "${FOUNTAIN_API_KEY}"\r\nbase_url=${FOUNTAIN_BASE_URL}/\r\n`);
  delete process.env.FOUNTAIN_API_KEY;
  delete process.env.FOUNTAIN_BASE_URL;
  assert.equal((await new Fountain({ profile: "work" }).me()).role, "admin");
});
