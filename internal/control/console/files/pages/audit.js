import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { badge, choice, failure, field, heading, moment, notice, question } from "../parts.js";
import { Table } from "../table.js";

/** @import { Child } from "../dom.js" */
/** @import { Page } from "../parts.js" */
/** @import { AuditEntry } from "../../routes" */

const troubles = ["denied", "would deny", "login failed", "refused", "invalid record", "forged entry", "fault", "emergency"];
const kinds = ["", "changed", "login", "read", "written", "declassified", "withheld", "inspected", ...troubles];
const hours = new Map([["hour", 1], ["day", 24], ["week", 24 * 7], ["30 days", 24 * 30], ["year", 24 * 366]]);
const pageSize = 500;

/** @type {(values: Record<string, string>, signal: AbortSignal) => Promise<Child[]>} */
async function search({ user, kind, object, text, last }, signal) {
  const query = { user, object, text, kinds: kind ? [kind] : [], since: new Date(Date.now() - 3_600_000 * (hours.get(last) ?? 1)).toISOString() };
  const table = new Table("Audit", [
    { name: "Time (UTC)", value: (e) => e.time, show: (e) => moment(e.time) },
    { name: "Kind", value: (e) => e.kind, show: (e) => badge(e.kind, troubles.includes(e.kind) ? "bad" : "") },
    { name: "User", value: (e) => (e.subject ? `${e.user}, for ${e.subject}` : e.user) },
    { name: "Right", value: (e) => e.right },
    { name: "Object", value: (e) => e.object },
    { name: "Records", value: (e) => e.count, number: true },
    { name: "Reason", value: (e) => e.reason },
    { name: "From", value: (e) => e.peer },
  ], /** @type {AuditEntry[]} */ ([]), "Nothing matches.");
  const remarks = h("div");
  const more = h("button", { type: "button" }, "Later entries");
  /** @type {string | undefined} */
  let after;
  const next = async () => {
    more.ariaDisabled = "true";
    const page = await call("POST /v1/audit/search", { body: { ...query, after, limit: pageSize }, signal }).finally(() => (more.ariaDisabled = null));
    table.show([...table.rows, ...(page.entries ?? [])]);
    if (page.unreadable) {
      remarks.append(notice(`${page.unreadable} blocks of the log could not be opened. Run "weir audit verify".`, "bad"));
    }
    after = page.next;
    more.hidden = !after;
  };
  more.addEventListener("click", () => more.ariaDisabled || next().catch((error) => fill(remarks, failure(error))));
  await next();
  return [remarks, table.element, more];
}

/** @type {Page} */
export async function audit({ signal }) {
  return [
    heading("Audit", "Oldest first. A search is audited too."),
    question(signal, [
      field("User", "user", { placeholder: "name or pattern", size: 14 }), choice("Kind", "kind", kinds, { none: "any" }),
      field("Object", "object", { placeholder: "stream:*" }), field("Reason has", "text", { size: 14 }), choice("In the last", "last", [...hours.keys()]),
    ], "Search", search, true),
  ];
}
