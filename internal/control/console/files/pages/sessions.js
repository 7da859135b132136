import { call, currentVisit } from "../api.js";
import { fill, h } from "../dom.js";
import { age, badge, failure, heading, moment, notice, repeat } from "../parts.js";
import { Table } from "../table.js";

/** @import { Page } from "../parts.js" */
/** @import { Session } from "../../routes" */

/** @type {Page} */
export async function sessions({ self, signal }) {
  const outcome = h("div");
  const update = async () => table.show((await call("GET /v1/sessions", { signal })) ?? []);
  /** @param {Session} s */
  const ender = (s) => {
    const click = () => call("DELETE /v1/sessions/{name}", { name: s.id, signal }).then(update).then(
      () => fill(outcome, notice(`Ended a session of ${s.user}. Its client may log in again.`, "good")), (error) => fill(outcome, failure(error)));
    return h("button", { class: "small", type: "button", "aria-label": `End the ${s.via} session of ${s.user} from ${s.peer}`, click }, "End");
  };
  /** @type {Table<Session>} */
  const table = new Table("Sessions", [
    { name: "User", value: (s) => (s.subject ? `${s.user}, for ${s.subject}` : s.user) },
    { name: "Roles", value: (s) => s.roles?.join(", ") },
    { name: "Via", value: (s) => s.via, show: (s) => badge(s.via) },
    { name: "Login", value: (s) => s.login },
    { name: "From", value: (s) => s.peer },
    { name: "Client", value: (s) => s.client, show: (s) => (s.via === "console" ? h("span", { title: s.client }, "a browser") : s.client) },
    { name: "Open for", value: (s) => s.since, show: (s) => age(s.since) },
    { name: "Ends (UTC)", value: (s) => s.expires, show: (s) => moment(s.expires) },
    { name: "End", show: (s) => (s.id === currentVisit()?.session ? "this one" : ender(s)) },
  ], /** @type {Session[]} */ ([]), "There is none.");
  await update();
  const whose = self.rights?.includes("audit") ? "Everyone's" : "Your";
  return [heading("Sessions", `${whose} Kafka connections and console logins at this replica.`), outcome, repeat(signal, 3000, update), table.element];
}
