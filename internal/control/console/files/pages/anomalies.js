import { call } from "../api.js";
import { h } from "../dom.js";
import { badge, count, field, heading, link, moment, notice, question, warnings } from "../parts.js";
import { plot } from "../plot.js";
import { fieldsOf } from "../records.js";
import { Table } from "../table.js";
import { stateBadge } from "./queries.js";

/** @import { Page } from "../parts.js" */
/** @import { Column } from "../table.js" */

/** @type {Page} */
export async function anomalies(context) {
  if (context.name) {
    return deployment(context);
  }
  const deployed = ((await call("GET /v1/queries", { signal: context.signal })) ?? []).filter((q) => q.deploys);
  return [heading("Anomalies", "The deployed models that you may discover."), new Table("Deployments", [
    { name: "Deployment", value: (q) => q.name, show: (q) => link(q.name, "anomalies", q.name) },
    { name: "Model", value: (q) => `${q.deploys?.model}, version ${q.deploys?.version}` },
    { name: "Owner", value: (q) => q.owner },
    { name: "State", value: (q) => q.status.state, show: stateBadge },
    { name: "Events", number: true, value: (q) => q.status.events, show: (q) => count(q.status.events) },
    { name: "Alerts", number: true, value: (q) => q.status.results, show: (q) => count(q.status.results) },
  ], deployed, 'There is none. "weir model deploy" starts one.').element];
}

/** @type {(name: string, member: string) => Column<Map<string, string>>} */
const figure = (name, member) => ({
  name, number: true, value: (alert) => alert.get(member),
  show: (alert) => (alert.get(member) === "null" ? "" : Number(Number(alert.get(member)).toPrecision(6))),
});

/** @type {Page} */
async function deployment({ name, asked, signal }) {
  const q = await call("GET /v1/queries/{name}", { name, signal });
  const tail = await call("POST /v1/streams/{name}/tail", { name: q.results, body: { limit: 200 }, signal });
  const alerts = (tail.records ?? []).flatMap((record) => fieldsOf(record.value) ?? []).reverse();
  /** @param {{get: (member: string) => string | null | undefined}} [from] */
  const seriesOf = (from) => ({ object: from?.get("object") ?? "", context: from?.get("context") ?? "" });
  /** @param {Record<string, string>} series */
  const nameOf = ({ object, context }) => [object, context].filter(Boolean).join(", ") || "the series";
  const shown = seriesOf(asked.size > 0 ? asked : alerts[0]);
  const fields = [field("Object", "object", { value: shown.object }), field("Context", "context", { value: shown.context, placeholder: "none" })];
  return [
    heading(name, "The solid line is what was seen, and the shaded band what the model expected. Dots are anomalies."), ...warnings(tail.warnings),
    question(signal, fields, "Plot", async (series, own) => {
      const band = await call("POST /v1/queries/{name}/band", { name, body: series, signal: own });
      return [band.points?.length ? plot(band, nameOf(series)) : notice(`You can see no event of ${nameOf(series)}.`)];
    }, asked.size > 0 || alerts.length > 0),
    h("h2", {}, "Latest alerts"),
    new Table("Alerts", [
      { name: "Time (UTC)", value: (a) => a.get("ts"), show: (a) => moment(a.get("ts")) },
      { name: "Kind", value: (a) => a.get("kind"), show: (a) => badge(a.get("kind"), a.get("kind") === "drift" ? "warn" : "bad") },
      { name: "Object", value: (a) => nameOf(seriesOf(a)), show: (a) => link(nameOf(seriesOf(a)), "anomalies", name, seriesOf(a)) },
      figure("Seen", "seen"), figure("Expected", "expected"), figure("Low", "low"), figure("High", "high"), figure("Score", "anomaly_score"),
      { name: "Detector", value: (a) => a.get("detector") },
    ], alerts, "It has given no alert.").element,
  ];
}
