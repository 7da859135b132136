// The frame around the pages, and the way from an address to its page.

import { call, currentVisit, logOut } from "./api.js";
import { fill, h } from "./dom.js";
import { access } from "./pages/access.js";
import { anomalies } from "./pages/anomalies.js";
import { audit } from "./pages/audit.js";
import { keys } from "./pages/keys.js";
import { login } from "./pages/login.js";
import { policy } from "./pages/policy.js";
import { queries } from "./pages/queries.js";
import { sessions } from "./pages/sessions.js";
import { streams } from "./pages/streams.js";
import { failure, heading, link, notice } from "./parts.js";

/** @import { Page } from "./parts.js" */
/** @import { Self } from "../routes" */

/** @type {Map<string, {title: string, page: Page, needs?: string}>} */
const pages = new Map([
  ["streams", { title: "Streams", page: streams }],
  ["access", { title: "Access", page: access }],
  ["policy", { title: "Policy", page: policy, needs: "audit" }],
  ["audit", { title: "Audit", page: audit, needs: "audit" }],
  ["sessions", { title: "Sessions", page: sessions }],
  ["keys", { title: "Keys", page: keys }],
  ["queries", { title: "Queries", page: queries }],
  ["anomalies", { title: "Anomalies", page: anomalies }],
]);

const brand = () => h("div", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "", width: 26, height: 26 }), "Weir");

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("weir-theme") ?? "";

function themeButton() {
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
  const label = () => (isDark() ? "Light mode" : "Dark mode");
  const button = h("button", { class: "small", type: "button" }, label());
  button.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    localStorage.setItem("weir-theme", root.dataset.theme);
    fill(button, label());
  });
  return button;
}

/**
 * @param {Self} self
 * @param {string} current
 */
function sidebar(self, current) {
  const links = [...pages].filter(([, { needs }]) => !needs || self.rights?.includes(needs)).map(([key, { title }]) => {
    const a = link(title, key);
    a.ariaCurrent = key === current ? "page" : null;
    return a;
  });
  return h("header", {}, brand(), h("nav", { "aria-label": "Pages" }, ...links),
    h("div", { class: "self" }, h("strong", {}, self.user), h("div", { class: "quiet" }, self.roles?.join(", "))),
    themeButton(), h("button", { class: "small", type: "button", click: logOut }, "Log out"));
}

let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (!currentVisit()) {
    document.title = "Log in · Weir";
    fill(document.body, h("main", { class: "login" }, brand(), ...login(signal)));
    document.querySelector("input")?.focus();
    return;
  }
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [key, name = ""] = (path || "streams").split("/");
  const { title = "No such page", page, needs } = pages.get(key) ?? {};
  const main = h("main");
  const skip = h("button", { class: "skip", type: "button", click: () => main.querySelector("h1")?.focus() }, "Skip to the page");
  let frame;
  document.querySelector("main")?.setAttribute("aria-busy", "true");
  try {
    const self = await call("GET /v1/self", { signal });
    frame = sidebar(self, key);
    if (needs && !self.rights?.includes(needs)) {
      fill(main, heading(title), notice(`This page takes the ${needs} right on the cluster.`, "warn"));
    } else {
      fill(main, ...((await page?.({ self, name: decodeURIComponent(name), asked: new URLSearchParams(query), signal })) ?? [heading(title)]));
    }
  } catch (error) {
    fill(main, heading(title), failure(error));
  }
  if (!signal.aborted) {
    fill(document.body, skip, frame, main);
    document.title = `${main.querySelector("h1")?.textContent} · Weir`;
    main.querySelector("h1")?.focus();
  }
}

addEventListener("hashchange", show);
addEventListener("visit", show);
show();
