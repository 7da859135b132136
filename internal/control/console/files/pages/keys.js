import { call } from "../api.js";
import { h } from "../dom.js";
import { age, badge, count, facts, heading, moment, warnings } from "../parts.js";
import { Table } from "../table.js";

/** @import { Page, Tone } from "../parts.js" */

/** @type {Record<string, Tone>} */
const tones = { sealing: "good", doomed: "warn", pending: "warn", destroyed: "bad" };

/** @type {Page} */
export async function keys({ signal }) {
  const all = await call("GET /v1/keys", { signal });
  const subjects = Object.values(all.subjects ?? {}).reduce((sum, n) => sum + n, 0);
  return [
    heading("Keys", "The data keys that you may rotate or destroy. One that no longer seals still opens old records."), ...warnings(all.warnings),
    (all.signing_key || subjects > 0) && facts({ "Signing key": all.signing_key, "Subjects with keys of their own": subjects > 0 && count(subjects) }),
    new Table("Keys", [
      { name: "For", value: (k) => k.stream ?? `(${k.purpose})` },
      { name: "Label", value: (k) => k.label },
      { name: "Epoch", value: (k) => k.epoch, number: true },
      { name: "State", value: (k) => k.state, show: (k) => badge(k.state, tones[k.state]) },
      { name: "Age", show: (k) => age(k.created) },
      { name: "Made (UTC)", value: (k) => k.created, show: (k) => moment(k.created) },
      { name: "Wrapped by", value: (k) => k.wrapping_key },
      { name: "Id", value: (k) => k.id, show: (k) => h("code", {}, k.id) },
    ], all.keys ?? [], "You may not rotate or destroy any key.").element,
    ...(all.destructions?.length ? [h("h2", {}, "Destructions"), new Table("Destructions", [
      { name: "Stream", value: (d) => d.stream },
      { name: "What", value: (d) => d.what },
      { name: "Keys", value: (d) => d.keys, number: true },
      { name: "Ordered by", value: (d) => d.user },
      { name: "Due (UTC)", value: (d) => d.due, show: (d) => moment(d.due) },
      { name: "State", value: (d) => d.state, show: (d) => badge(d.state, tones[d.state]) },
    ], all.destructions, "").element] : []),
  ];
}
