import { call } from "../api.js";
import { drawBoxes } from "../boxes.js";
import { fill, h } from "../dom.js";
import { badge, count, facts, failure, heading, link, notice, outlet, repeat, warnings } from "../parts.js";
import { liveRecords } from "../records.js";
import { Table } from "../table.js";

/** @import { Page } from "../parts.js" */
/** @import { Query } from "../../routes" */

/** @param {Query} q */
export const stateBadge = ({ status: { state } }) => badge(state, state === "running" ? "good" : state === "stopped" ? "bad" : "warn");

/** @param {Query} q */
const kindOf = (q) => (q.deploys ? "model" : q.action ? "action" : q.sink ? "sink" : "query");

/** @type {Page} */
export async function queries(context) {
  if (context.name) {
    return query(context);
  }
  const load = async () => (await call("GET /v1/queries", { signal: context.signal })) ?? [];
  const table = new Table("Queries", [
    { name: "Query", value: (q) => q.name, show: (q) => link(q.name, "queries", q.name) },
    { name: "Kind", value: kindOf },
    { name: "Owner", value: (q) => q.owner },
    { name: "State", value: (q) => q.status.state, show: stateBadge },
    .../** @type {const} */ (["events", "results", "errors", "late"]).map((what) => ({
      name: what[0].toUpperCase() + what.slice(1), number: true,
      value: (/** @type {Query} */ q) => q.status[what], show: (/** @type {Query} */ q) => count(q.status[what]),
    })),
  ], await load(), 'You may not discover any query. "weir query create" makes one.');
  return [heading("Queries", "Counts are as of each one's last checkpoint."), repeat(context.signal, 3000, async () => table.show(await load())), table.element];
}

/** @type {Page} */
async function query({ name, signal }) {
  const status = h("div");
  const update = async () => {
    const q = await call("GET /v1/queries/{name}", { name, signal });
    const s = q.status;
    fill(status, s.reason && notice([s.reason, s.cause].filter(Boolean).join(": "), "warn"), ...warnings(q.warnings), facts({
      State: stateBadge(q), Owner: q.owner, Version: q.version, Engine: q.engine ?? "bundled",
      Events: count(s.events), Results: count(s.results), Errors: count(s.errors), Late: count(s.late), "Bytes of state": count(s.state_bytes),
      Reads: [...new Set(s.inputs?.filter((input) => input.bound).map((input) => input.stream))].join(", "),
    }));
    return q;
  };
  const q = await update();
  const plan = await call("GET /v1/queries/{name}/boxes", { name, signal }).then((boxes) => drawBoxes(boxes ?? [], q.results ?? q.webhook ?? ""), failure);
  const results = outlet();
  results.show(signal, async (own) => (q.results ? liveRecords(own, q.results) : [notice("Its results go to a webhook.")]));
  return [
    heading(name), repeat(signal, 3000, async () => void (await update())), status,
    plan, q.text && h("details", {}, h("summary", {}, "Its text"), h("pre", { class: "panel" }, q.text)),
    h("h2", {}, "Live results"), results.element,
  ];
}
