// The control API's types, for the type checker. They come from openapi.json.

import type { components, paths } from "./node_modules/.cache/openapi";

type Method = "get" | "post" | "put" | "patch" | "delete";
type Operations = { [P in keyof paths]: { [M in Method]: { route: `${Uppercase<M>} ${P}`; operation: paths[P][M] } }[Method] }[keyof paths];
type JSONOf<Message> = Message extends { content: { "application/json": infer Body } } ? Body : never;

export type Routes = {
  [O in Operations as O["operation"] extends undefined ? never : O["route"]]: {
    request: O["operation"] extends { requestBody: infer Request } ? JSONOf<Request> : never;
    response: O["operation"] extends { responses: { 200: infer Response } } ? JSONOf<Response> : never;
  };
};

type Schemas = components["schemas"];
export type AuditEntry = Schemas["AuditEntry"];
export type Band = Schemas["Band"];
export type Box = Schemas["Box"];
export type Point = Schemas["Point"];
export type Query = Schemas["Query"];
export type Question = Schemas["Question"];
export type Record = Schemas["Record"];
export type Self = Schemas["Self"];
export type Session = Schemas["Session"];
export type Sight = Schemas["Sight"];
export type Stream = Schemas["Stream"];
export type Traffic = Schemas["Traffic"];
export type Trial = Schemas["Trial"];
