// The official ACP library plays the editor, and checks every message against the protocol's schema.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import test from "node:test";
import * as acp from "@agentclientprotocol/sdk";

const place = { cwd: "/the/editors/own", mcpServers: [] };

async function withEditor(env, work) {
  const bridge = spawn(process.env.FOUNTAIN_BINARY, ["acp", "--agent", "Engineer", "--permission", "ask"], {
    env: { ...process.env, ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const editor = { updates: [], onUpdate() {}, choose: undefined };
  editor.text = (kind = "agent_message_chunk") => editor.updates.filter((u) => u.sessionUpdate === kind).map((u) => u.content.text).join("");
  editor.next = (text) => new Promise((resolve) => (editor.onUpdate = () => editor.text().includes(text) && resolve()));
  try {
    await acp
      .client({ name: "editor" })
      .onNotification("session/update", ({ params }) => {
        editor.updates.push({ ...params.update, sessionId: params.sessionId });
        editor.onUpdate();
      })
      .onRequest("session/request_permission", ({ params }) => editor.choose(params))
      .connectWith(acp.ndJsonStream(Writable.toWeb(bridge.stdin), Readable.toWeb(bridge.stdout)), async (agent) => {
        editor.hello = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
        editor.say = async (sessionId, text) => {
          editor.updates = [];
          return (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).stopReason;
        };
        await work(agent, editor);
      });
  } finally {
    bridge.stdin.end();
  }
}

test("with no key, it asks for a sign-in", () =>
  withEditor({ FOUNTAIN_API_KEY: "", FOUNTAIN_CREDENTIALS_FILE: "/nonexistent" }, async (agent, editor) => {
    assert.deepEqual(editor.hello.authMethods.map((m) => m.id), ["fountain-cli-login"]);
    await assert.rejects(agent.request("session/new", place), { code: -32000, message: /auth login/ });
  }));

let sessionId;

test("a session runs, asks, survives a kill of the server, and cancels", () =>
  withEditor({}, async (agent, editor) => {
    assert.equal(editor.hello.agentCapabilities.loadSession, true);
    ({ sessionId } = await agent.request("session/new", place));

    let asked;
    editor.choose = (request) => {
      asked = request;
      return { outcome: { outcome: "selected", optionId: request.options.find((o) => o.kind === "allow_once").optionId } };
    };
    assert.equal(await editor.say(sessionId, "#write /home/sprite/allowed yes\n#say Written"), "end_turn");
    assert.equal(asked.sessionId, sessionId);
    assert.equal(editor.text(), "Written");
    assert.ok(editor.updates.every((u) => u.sessionId === sessionId && !u.locations));
    assert.ok(editor.updates.some((u) => u._meta?.["fountain.sandboxLocations"]?.[0]?.path === "/home/sprite/allowed"));

    editor.choose = () => ({ outcome: { outcome: "cancelled" } });
    await editor.say(sessionId, "#write /home/sprite/dismissed no");
    assert.ok(editor.updates.some((u) => u.status === "failed"));

    const begun = editor.next("[3]");
    const long = editor.say(sessionId, "#chunks 60 50ms");
    await begun;
    for (const action of ["kill", "start"]) await fetch(`${process.env.CONTROL_URL}/${action}`, { method: "POST" });
    assert.equal(await long, "end_turn");
    // The kill cuts the model's answer, so the agent asks again and it starts over.
    assert.match(editor.text(), /^\[1\]\[2\]\[3\].*\[59\]\[60\]$/s);

    const hanging = editor.next("[1]");
    const cancelled = editor.say(sessionId, "#chunks 2000 100ms");
    await hanging;
    await agent.notify("session/cancel", { sessionId });
    assert.equal(await cancelled, "cancelled");
  }));

test("another editor loads it, and goes on", () =>
  withEditor({}, async (agent, editor) => {
    await agent.request("session/load", { sessionId, ...place });
    assert.match(editor.text("user_message_chunk"), /^#write \/home\/sprite\/allowed.*#chunks 2000 100ms$/s);
    assert.match(editor.text(), /^Written.*\[60\]/s);
    editor.choose = (request) => ({ outcome: { outcome: "selected", optionId: request.options.find((o) => o.kind === "allow_once").optionId } });
    assert.equal(await editor.say(sessionId, "#shell ls /home/sprite"), "end_turn");
    assert.match(editor.text(), /allowed/);
    assert.doesNotMatch(editor.text(), /dismissed/);
    await assert.rejects(agent.request("session/load", { sessionId: crypto.randomUUID(), ...place }), { code: -32002 });
  }));
