import { call } from "../api.js";
import { h } from "../dom.js";
import { badge, count, facts, field, heading, link, moment, outlet, question, repeat, warnings } from "../parts.js";
import { liveRecords } from "../records.js";
import { Table } from "../table.js";

/** @import { Page } from "../parts.js" */
/** @import { Stream, Traffic } from "../../routes" */

/** @param {Stream} s */
const sealOf = (s) => (s.end_to_end ? "end to end" : s.seal);

/** @param {Stream} s */
const sealBadge = (s) => badge(sealOf(s), s.seal === "none" && !s.end_to_end ? "warn" : "good");

/** @type {(counts: Record<string, number> | null | undefined, name: string) => number | undefined} a stream may be called "constructor" */
const of = (counts, name) => (counts && Object.hasOwn(counts, name) ? counts[name] : undefined);

/** @type {Page} */
export async function streams(context) {
  if (context.name) {
    return stream(context);
  }
  const { signal } = context;
  const [all, views] = await Promise.all([call("GET /v1/streams", { signal }), call("GET /v1/views", { signal })]);
  /** @type {(Traffic | undefined)[]} */
  let [before, now] = [undefined, await call("GET /v1/traffic", { signal }).catch(() => undefined)];
  /** @param {Stream} s */
  const rate = (s) => {
    const [was, is] = [of(before?.written, s.name), of(now?.written, s.name)];
    return before && now && was !== undefined && is !== undefined ? (1000 * Math.max(0, is - was)) / (Date.parse(now.at) - Date.parse(before.at)) : undefined;
  };
  const table = new Table("Streams", [
    { name: "Stream", value: (s) => s.name, show: (s) => link(s.name, "streams", s.name) },
    { name: "Owner", value: (s) => s.owner },
    { name: "Label", value: (s) => s.label, show: (s) => s.label && badge(s.label) },
    { name: "Seal", value: sealOf, show: sealBadge },
    { name: "Signatures", value: (s) => s.signatures },
    { name: "Policy", value: (s) => (s.observe ? "observed" : "enforced"), show: (s) => (s.observe ? badge("observed", "warn") : "enforced") },
    { name: "Records", number: true, value: (s) => of(now?.retained, s.name), show: (s) => count(of(now?.retained, s.name)) },
    { name: "A second", number: true, value: rate, show: (s) => count(rate(s)) },
  ], all ?? [], "You may not discover any stream.");
  const viewTable = new Table("Views", [
    { name: "View", value: (v) => v.name, show: (v) => (v.name.includes("*") ? v.name : link(v.name, "streams", v.name)) },
    { name: "On", value: (v) => v.on },
    { name: "Owner", value: (v) => v.owner },
    { name: "Rows", value: (v) => [v.where, ...(v.match ?? []), v.regex, v.xpath].filter(Boolean).join("; ") },
    { name: "Fields", value: (v) => v.select },
  ], views ?? [], "");
  return [
    heading("Streams", "Those that you may discover. Records are counted by their offsets at the brokers."),
    repeat(signal, 2000, async () => {
      [before, now] = [now, await call("GET /v1/traffic", { signal })];
      table.show(table.rows);
    }),
    table.element,
    ...(views?.length ? [h("h2", {}, "Views"), viewTable.element] : []),
  ];
}

/** @type {Page} */
async function stream({ self, name, asked, signal }) {
  const s = await call("GET /v1/streams/{name}", { name, signal });
  let records;
  if (self.rights?.includes("audit")) {
    const [roles, users] = await Promise.all([call("GET /v1/roles", { signal }), call("GET /v1/users", { signal })]);
    const others = [...(roles ?? []).map((r) => `role:${r.name}`), ...(users ?? []).map((u) => `user:${u.name}`)];
    records = question(signal, [
      field("As seen by", "as", { value: asked.get("as") ?? "", list: "others", placeholder: "you; or role:NAME, user:NAME", size: 28 }),
      h("datalist", { id: "others" }, ...others.map((value) => h("option", { value }))),
    ], "Preview", ({ as }, own) => liveRecords(own, name, as), true);
  } else {
    const place = outlet();
    place.show(signal, (own) => liveRecords(own, name));
    records = place.element;
  }
  return [
    heading(s.name, s.advertisement?.description), ...warnings(s.warnings),
    facts({
      Owner: s.owner, Label: s.label && badge(s.label), Seal: sealBadge(s), Signatures: s.signatures, Partitions: s.partitions, Content: s.content,
      "Created (UTC)": moment(s.created), Access: link("Who can read it", "access", "", { object: `stream:${name}` }),
    }),
    h("h2", {}, "Latest records"), records,
  ];
}
