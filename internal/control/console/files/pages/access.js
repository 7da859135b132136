import { call } from "../api.js";
import { h } from "../dom.js";
import { badge, choice, facts, field, heading, link, notice, question, warnings } from "../parts.js";
import { Table } from "../table.js";

/** @import { Child } from "../dom.js" */
/** @import { Page } from "../parts.js" */
/** @import { Question, Sight } from "../../routes" */

const rights = [
  "read", "insert", "update", "delete", "discover", "create", "alter", "drop", "purge", "attach", "detach", "grant", "revoke",
  "use", "execute", "declassify", "rotate", "destroy", "audit", "adjust", "restart", "shutdown",
];

/** @param {Sight | null} [sight] */
function rowsOf(sight) {
  const alternatives = sight?.rows ?? [];
  if (!sight || alternatives.some((all) => !all?.length)) {
    return sight ? "all" : "";
  }
  return alternatives.map((all) => all?.map((c) => c.text).join(" and ")).join(", or ") || "none";
}

/** @type {(asked: Question, signal: AbortSignal) => Promise<Child[]>} */
async function holders(body, signal) {
  const answer = await call("POST /v1/who-can", { body, signal });
  const { right, object } = answer;
  const stream = right === "read" && object.match(/^stream:([^*]+)$/)?.[1];
  return [...warnings(answer.warnings), new Table("Holders", [
    { name: "Who", value: (x) => x.who, show: (x) => (x.who.startsWith("user:") ? link(x.who, "access", "", { right, object, user: x.who.slice(5) }) : x.who) },
    { name: "Because", value: (x) => [...(x.by ?? []), ...(x.activating ? [`when it activates ${x.activating.join(", ")}`] : [])].join("\n") },
    { name: "Rows", value: (x) => rowsOf(x.sight) },
    { name: "Masks", value: (x) => x.sight?.masks?.join("\n") },
    { name: "Clearance", value: (x) => x.clearance },
    { name: "Preview", show: (x) => stream && x.who !== "anyone" && link("Preview", "streams", stream, { as: x.who }) },
  ], answer.holders ?? [], "Nobody may.").element];
}

/** @type {(asked: Question, signal: AbortSignal) => Promise<Child[]>} */
async function explanation(body, signal) {
  const why = await call("POST /v1/explain", { body, signal });
  return [
    notice(`${why.user} ${why.allowed ? "may" : "may not"} ${why.right} ${why.object}${why.reason ? `: ${why.reason}` : ""}`, why.allowed ? "good" : "warn"),
    facts({ "Active roles": why.active_roles?.join(", ") || "none", Clearance: why.clearance, Rows: rowsOf(why.sight), Masks: why.sight?.masks?.join(", "), Bundle: why.bundle }),
    h("h2", {}, "Grants"),
    new Table("Grants", [
      { name: "Right", value: (g) => g.right },
      { name: "On", value: (g) => g.object },
      { name: "To", value: (g) => g.to },
      { name: "By", value: (g) => (g.in_bundle ? "the bundle's data" : g.by) },
      { name: "Terms", value: (g) => g.terms },
      { name: "In force", value: (g) => g.obstacle ?? "yes", show: (g) => g.obstacle ?? badge("yes", "good") },
    ], why.grants ?? [], "No grant reaches it.").element,
    ...(why.rules ? [h("h2", {}, "Rules"), new Table("Rules", [
      { name: "Where", value: (r) => `${r.file}:${r.line}` },
      { name: "Effect", value: (r) => r.effect },
      { name: "Says", value: (r) => r.says },
    ], why.rules, "").element] : []),
    ...warnings(why.warnings),
  ];
}

/** @type {Page} */
export async function access({ self, asked, signal }) {
  const audits = self.rights?.includes("audit");
  const objects = ((await call("GET /v1/streams", { signal })) ?? []).map((s) => `stream:${s.name}`);
  const object = asked.get("object") ?? objects[0];
  const fields = [
    choice("Right", "right", rights, { chosen: asked.get("right") }),
    field("Object", "object", { value: object, required: true, list: "objects", placeholder: "stream:NAME", size: 32 }),
    h("datalist", { id: "objects" }, ...objects.map((value) => h("option", { value }))),
    audits && field("User", "user", { value: asked.get("user") ?? "", placeholder: "everyone" }),
  ];
  return [
    heading("Access", audits ? "Who may do what, and why." : "What you may do, and why. Asking about others takes the audit right."),
    question(signal, fields, "Ask", ({ right, object, user }, own) => (audits && !user ? holders : explanation)({ right, object, user }, own), Boolean(object)),
  ];
}
