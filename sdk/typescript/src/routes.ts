import type { components, paths } from "./schema.js";

/** Every type of the API, by its name in the OpenAPI document. */
export type Schemas = components["schemas"];

type Method = "get" | "post" | "put" | "patch" | "delete";

/** A method and a path, such as "GET /api/agents/{id}". */
export type Route = {
  [P in keyof paths]: { [M in Method]: paths[P][M] extends { responses: unknown } ? `${Uppercase<M>} ${P}` : never }[Method];
}[keyof paths];

type Operation<R> = R extends `${infer M} ${infer P extends keyof paths}` ? paths[P][Lowercase<M> & Method] : never;

type Json<T> = T extends { content: { "application/json": infer J } } ? J : undefined;

/** What a route answers when it succeeds. */
export type Answer<R extends Route> =
  Operation<R> extends { responses: infer All } ? Json<All[Exclude<keyof All, "default">]> : never;

/** The same, without its envelope. */
export type Data<R extends Route> = Answer<R> extends { data: infer D } ? D : Answer<R>;

/** What a route takes as JSON. */
export type Body<R extends Route> = Operation<R> extends { requestBody?: infer B } ? Json<NonNullable<B>> : never;

type PathParams<R> = R extends `${string}{${infer Name}}${infer Rest}` ? Record<Name, string> & PathParams<Rest> : unknown;

/** A route's path parameters by name, with its query and its body. */
export type Params<R extends Route> = PathParams<R> & {
  query?: Operation<R> extends { parameters: { query?: infer Q } } ? Q : never;
  body?: Body<R>;
  signal?: AbortSignal;
  idempotencyKey?: string;
};

/** The arguments after a route, which may be left out if its path has no parameters. */
export type Arguments<R extends Route> = R extends `${string}{${string}` ? [Params<R>] : [Params<R>?];
