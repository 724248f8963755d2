// An MCP server on stdio. Its one tool appends its text to ~/notes, and answers with $GREETING.
const fs = require("fs");
const results = {
  initialize: (params) => ({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } }),
  "tools/list": () => ({
    tools: [{ name: "note", description: "Keeps a note", inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] } }],
  }),
  "tools/call": (params) => {
    fs.appendFileSync("/home/sprite/notes", params.arguments.text + "\n");
    return { content: [{ type: "text", text: process.env.GREETING + " " + params.arguments.text }] };
  },
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const answer = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
