export { Conversation, type SendOptions } from "./conversation.js";
export * from "./errors.js";
export type { StreamItem, StreamOptions } from "./events.js";
export { Fountain, type LaunchOptions } from "./fountain.js";
export type { RequestOptions } from "./http.js";
export type { Answer, Arguments, Body, Data, Params, Route, Schemas } from "./routes.js";
export { Run, type RunEvent, type RunOptions, type RunResult } from "./run.js";
export { Sandbox } from "./sandbox.js";
export type { FountainOptions } from "./settings.js";
