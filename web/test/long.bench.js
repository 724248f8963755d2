// Prints how fast a conversation of 100,000 events opens and scrolls, and how large the first load is.
import { Fountain } from "fountain-sdk";
import { signIn } from "./browser.js";

// An agent whose every turn is 1,000 chunks of Markdown, with a tool call after each hundred.
const agent = `
import json, sys
def send(**m): print(json.dumps({"jsonrpc": "2.0", **m}), flush=True)
def update(**u): send(method="session/update", params={"sessionId": "s", "update": u})
for line in sys.stdin:
    m = json.loads(line)
    if m["method"] == "session/prompt":
        for i in range(1000):
            update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "Some **words** of " + str(i) + ("." + chr(10) * 2 if i % 20 == 19 else ", ")})
            if i % 100 == 50: update(sessionUpdate="tool_call", toolCallId=str(i), title="Read", status="completed")
        update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "End of " + m["params"]["prompt"][0]["text"]})
    send(id=m["id"], result={"sessionId": "s", "stopReason": "end_turn"})`;

const fountain = new Fountain();
await fountain.agents.create({ name: "talker", runtime: "acp", runtime_command: `python3 -c '${agent}'` });
const conversation = fountain.resume((await fountain.run("turn 1", { agent: "talker" })).conversationId);
for (let turn = 2; turn <= 100; turn++) await conversation.send(`turn ${turn}`);

const { browser, page, enter } = await signIn();
await enter();
await page.getByText("What should an agent do?").waitFor();
const loaded = await page.evaluate(() => performance.getEntries().filter(({ name }) => !name.includes("/api/")).reduce((sum, { encodedBodySize = 0 }) => sum + encodedBodySize, 0));
console.log(`first load: ${Math.round(loaded / 1000)} KB compressed`);

const opens = [];
for (let i = 0; i < 5; i++) {
  await page.goto("about:blank");
  await page.goto(`/#/c/${conversation.id}`, { waitUntil: "commit" });
  const shown = await page.waitForFunction(() => document.querySelector(".transcript")?.textContent.includes("End of turn 100") && performance.now());
  opens.push(Math.round(await shown.jsonValue()));
}
console.log(`from navigation to the newest turn: ${opens.sort((a, b) => a - b)[2]} ms at the median of ${opens.join(", ")}`);

const frames = await page.evaluate(async () => {
  const times = [];
  for (let last = await new Promise(requestAnimationFrame); times.length < 600; ) {
    document.querySelector(".scroller").scrollBy(0, -60);
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times.sort((a, b) => a - b).map(Math.round);
});
console.log(`scrolling back through ${await page.locator(".prompt").count()} turns: frames of ${frames[300]} ms at the median, ${frames[570]} ms at the 95th percentile`);
await browser.close();
