// What the pages have in common.

import { fill, h } from "./dom.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @import { Self } from "../routes" */

/**
 * @typedef {object} Context
 * @property {Self} self
 * @property {string} name of the thing that the page is about, if any
 * @property {URLSearchParams} asked
 * @property {AbortSignal} signal for when the page is left
 */

/** @typedef {(context: Context) => Promise<Child[]>} Page */
/** @typedef {"" | "good" | "warn" | "bad"} Tone */

/** @type {(title: string, about?: string) => Node} */
export const heading = (title, about) => h("div", {}, h("h1", { tabindex: -1 }, title), about && h("p", { class: "quiet" }, about));

/** @type {(text: Child, tone?: Tone) => Node} */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @type {(text: Child, tone?: Tone) => Node} */
export const notice = (text, tone = "") => h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, text);

/** @type {(texts?: string[] | null) => Node[]} */
export const warnings = (texts) => (texts ?? []).map((text) => notice(text, "warn"));

/** @type {(error: unknown) => Node} */
export const failure = (error) => notice(error instanceof Error ? error.message : String(error), "bad");

/** @type {(text: Child, page: string, name?: string, asked?: Record<string, string>) => HTMLAnchorElement} */
export const link = (text, page, name, asked) =>
  h("a", { href: `#/${page}${name ? `/${encodeURIComponent(name)}` : ""}${asked ? `?${new URLSearchParams(asked)}` : ""}` }, text);

/** @type {(named: Record<string, Child>) => Node} */
export const facts = (named) =>
  h("dl", { class: "panel" }, ...Object.entries(named).map(([name, value]) => (value || value === 0) && h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/** @type {(label: string, name: string, attributes?: Attributes) => Node} */
export const field = (label, name, attributes) => h("label", {}, label, h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }));

/**
 * @param {string} label
 * @param {string} name
 * @param {string[]} values
 * @param {{chosen?: string | null, none?: string}} [options] none is the text for the empty value
 */
export const choice = (label, name, values, { chosen, none } = {}) =>
  h("label", {}, label, h("select", { name }, ...values.map((value) => h("option", { value, selected: value === chosen }, value || none))));

/** @type {(n?: number) => string} */
export const count = (n) => n?.toLocaleString("en", { maximumFractionDigits: 1 }) ?? "";

/** @type {(iso?: string) => Child} in UTC, as the audit log is */
export const moment = (iso) => iso && h("time", { datetime: iso }, iso.replace("T", " ").replace(/(\.\d+)?Z$/, ""));

/** @param {string} iso */
export function age(iso) {
  const minutes = Math.max(0, Date.now() - Date.parse(iso)) / 60_000;
  /** @type {[number, string]} */
  const [n, unit] = minutes < 120 ? [minutes, "minute"] : minutes < 2880 ? [minutes / 60, "hour"] : [minutes / 1440, "day"];
  return new Intl.NumberFormat("en", { style: "unit", unit, unitDisplay: "long" }).format(Math.floor(n));
}

/** A place for what takes time. Only the latest work shows there, or else its failure. */
export function outlet() {
  const element = h("div");
  let latest = new AbortController();
  /** @type {(signal: AbortSignal, work: (signal: AbortSignal) => Promise<Child[]>) => Promise<void>} */
  const show = async (signal, work) => {
    latest.abort();
    latest = new AbortController();
    const own = AbortSignal.any([signal, latest.signal]);
    fill(element, h("p", { class: "quiet", "aria-busy": "true" }, "Working…"));
    const children = await work(own).catch((error) => [failure(error)]);
    if (!own.aborted) {
      fill(element, ...children);
    }
  };
  return { element, show };
}

/**
 * A form, with its answer beneath it.
 * @param {AbortSignal} signal
 * @param {Child[]} fields
 * @param {string} verb
 * @param {(values: Record<string, string>, signal: AbortSignal) => Promise<Child[]>} answer
 * @param {boolean} [atOnce]
 */
export function question(signal, fields, verb, answer, atOnce = false) {
  const place = outlet();
  const form = h("form", {}, ...fields, h("button", { type: "submit" }, verb));
  const ask = () => place.show(signal, (own) => answer(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])), own));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask();
  });
  if (atOnce) {
    ask();
  }
  return h("div", {}, form, place.element);
}

// Polling for nobody would keep the login from ever being idle.
const awayAfter = 10 * 60_000;
let lastSeen = Date.now();
for (const sign of ["keydown", "pointerdown", "pointermove", "wheel"]) {
  addEventListener(sign, () => (lastSeen = Date.now()), { passive: true });
}

/**
 * Repeats some work while someone is at the page, and returns the place where a failure shows.
 * @param {AbortSignal} signal
 * @param {number} millis
 * @param {() => Promise<void>} work
 */
export function repeat(signal, millis, work) {
  const trouble = h("div");
  const again = async () => {
    if (signal.aborted) {
      return;
    }
    if (Date.now() - lastSeen > awayAfter) {
      if (!trouble.firstChild) {
        fill(trouble, notice("Updates wait until you move the pointer or press a key."));
      }
    } else if (!document.hidden) {
      await work().then(() => fill(trouble), (error) => fill(trouble, failure(error)));
    }
    setTimeout(again, millis);
  };
  setTimeout(again, millis);
  return trouble;
}
