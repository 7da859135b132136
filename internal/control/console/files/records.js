// A stream's latest records, kept up to date.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { moment, notice, repeat, warnings } from "./parts.js";
import { Table } from "./table.js";

/** @import { Child } from "./dom.js" */
/** @import { Column } from "./table.js" */
/** @import { Record as Stored } from "../routes" */
/** @typedef {Stored & {fields?: Map<string, string>}} Row */

const maxFields = 12;

/**
 * The members of a JSON object, each as text. Numbers keep all their digits where the browser can tell them.
 * @param {string} [text]
 * @returns {Map<string, string> | undefined}
 */
export function fieldsOf(text = "") {
  const { rawJSON } = /** @type {{rawJSON?: (source: string) => unknown}} */ (JSON);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const exact = (_, value, context) => (typeof value === "number" && rawJSON && context ? rawJSON(context.source) : value);
  try {
    const members = text.trimStart().startsWith("{") && Object.entries(JSON.parse(text, exact));
    return members ? new Map(members.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)])) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {Row[]} rows
 * @returns {Column<Row>[]}
 */
function columnsFor(rows) {
  const names = [...new Set(rows.flatMap((row) => [...(row.fields?.keys() ?? [])]))];
  const spread = names.length > 0 && names.length <= maxFields && rows.every((row) => row.fields || row.value === undefined);
  /** @type {(row: Row) => string} */
  const headers = (row) => (row.headers ?? []).map(({ name, value }) => `${name}: ${value}`).join(", ");
  /** @type {(Column<Row> | false)[]} */
  const columns = [
    { name: "Time (UTC)", value: (row) => row.time, show: (row) => moment(row.time) },
    { name: "Partition", value: (row) => row.partition, number: true },
    { name: "Offset", value: (row) => row.offset, number: true },
    rows.some((row) => row.key !== undefined) && { name: "Key", value: (row) => row.key },
    ...(spread ? names : []).map((name) => ({ name, value: (/** @type {Row} */ row) => row.fields?.get(name) })),
    !spread && { name: "Value", value: (row) => row.value, show: (row) => h("code", {}, row.value) },
    rows.some(headers) && { name: "Headers", value: headers, show: (row) => h("span", { class: "quiet" }, headers(row)) },
  ];
  return columns.filter((column) => column !== false);
}

/**
 * @param {AbortSignal} signal
 * @param {string} name
 * @param {string} [as] whom to preview it as
 * @returns {Promise<Child[]>}
 */
export async function liveRecords(signal, name, as) {
  const limit = 50;
  /** @type {Table<Row>} */
  const table = new Table(`Records of ${name}`, columnsFor([]), [], "No recent record is visible.");
  const remarks = h("div");
  /** @type {number[] | undefined} */
  let from;
  const update = async () => {
    const tail = await call("POST /v1/streams/{name}/tail", { name, body: { as, from, limit }, signal });
    const fresh = (tail.records ?? []).map((record) => ({ ...record, fields: fieldsOf(record.value) })).reverse();
    from = tail.next ?? undefined;
    fill(remarks, tail.denied && notice(`${as} would get nothing: ${tail.denied}`, "warn"), ...warnings(tail.warnings));
    table.element.hidden = Boolean(tail.denied);
    if (fresh.length > 0 || tail.denied) {
      const rows = tail.denied ? [] : [...fresh, ...table.rows].slice(0, limit);
      table.columns = columnsFor(rows);
      table.show(rows);
    }
  };
  await update();
  const live = h("input", { type: "checkbox", checked: true });
  return [
    repeat(signal, 1000, async () => (live.checked ? update() : undefined)), remarks,
    h("label", { class: "live" }, live, "Follow new records"), table.element,
  ];
}
