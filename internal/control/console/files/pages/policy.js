import { call } from "../api.js";
import { download, fill, h } from "../dom.js";
import { badge, facts, heading, moment, notice, question, warnings } from "../parts.js";
import { Table } from "../table.js";

/** @import { Child } from "../dom.js" */
/** @import { Page } from "../parts.js" */
/** @import { Trial } from "../../routes" */

/** @type {Map<string, string>} they outlast a look at another page, and a login that ends, but are not for the next user */
const edits = new Map();
let author = "";
addEventListener("beforeunload", (event) => edits.size > 0 && event.preventDefault());

/** @param {Map<string, string>} files */
function editor(files) {
  const file = h("select");
  const numbers = h("pre", { "aria-hidden": "true" });
  const text = h("textarea", { "aria-label": "The file's text", wrap: "off", spellcheck: "false", autocapitalize: "none" });
  const number = () => fill(numbers, text.value.split("\n").map((_, i) => i + 1).join("\n"), "\n\n");
  const names = () => [...new Set([...files.keys(), ...edits.keys()])].sort();
  /** @param {string} name */
  const list = (name) => fill(file, ...names().map((value) => h("option", { value, selected: value === name }, value, edits.has(value) && " (edited)")));
  /** @param {string} name */
  const open = (name) => {
    list(name);
    text.value = edits.get(name) ?? files.get(name) ?? "";
    number();
  };
  file.addEventListener("change", () => open(file.value));
  text.addEventListener("scroll", () => (numbers.scrollTop = text.scrollTop));
  text.addEventListener("input", () => {
    edits.set(file.value, text.value);
    list(file.value);
    number();
  });
  text.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && text.form?.requestSubmit());

  const add = () => {
    const name = prompt("The new file's path", "rules.rego");
    if (name) {
      if (!names().includes(name)) {
        edits.set(name, name.endsWith(".rego") ? "package weir\n" : "");
      }
      open(name);
    }
  };
  const undo = () => edits.delete(file.value) && open(files.has(file.value) ? file.value : names()[0]);
  const save = () => download(file.value.replace(/.*\//, ""), text.value);

  /** @param {string} where "FILE:LINE", or a text that has it */
  const pointer = (where) => {
    const [place, name, line] = where.match(/([^\s:]+):(\d+)/) ?? [];
    const go = () => {
      open(name);
      const lines = text.value.split("\n");
      const start = lines.slice(0, Number(line) - 1).reduce((sum, before) => sum + before.length + 1, 0);
      text.setSelectionRange(start, start + (lines[Number(line) - 1]?.length ?? 0));
      text.focus();
    };
    return place && names().includes(name) ? h("button", { class: "small", type: "button", click: go }, place) : place;
  };

  open([...edits.keys(), ...names().filter((name) => /(?<!_test)\.rego$/.test(name)), ...names()][0]);
  const buttons = Object.entries({ "New file": add, "Undo its edits": undo, "Download it": save }).map(([label, click]) => h("button", { type: "button", click }, label));
  return { fields: [h("label", {}, "File", file), ...buttons, h("div", { class: "editor panel" }, numbers, text)], pointer };
}

/** @type {(trial: Trial, pointer: (where: string) => Child) => Child[]} */
function report(trial, pointer) {
  const [findings, tests, changes] = [trial.findings ?? [], trial.tests ?? [], trial.changes ?? []];
  const [errors, failed, wider] = [findings.filter((f) => f.error), tests.filter((t) => !t.passed && !t.skipped), changes.filter((c) => c.widens)];
  const found = findings.length > 0 && new Table("Findings", [
    { name: "Kind", value: (f) => (f.error ? "error" : "remark"), show: (f) => (f.error ? badge("error", "bad") : badge("remark", "warn")) },
    { name: "Where", value: (f) => f.where, show: (f) => pointer(f.where || f.message) ?? f.where },
    { name: "What", value: (f) => f.message },
  ], findings, "").element;
  if (!trial.bundle) {
    return [notice("It does not compile.", "bad"), found];
  }
  /** @type {(t: typeof tests[0]) => string} */
  const outcome = (t) => (t.passed ? "passed" : t.skipped ? "skipped" : "failed");
  const summary = `Errors: ${errors.length}. Tests failed: ${failed.length} of ${tests.length}. Changes to access: ${changes.length}, of which wider: ${wider.length}.`;
  return [
    notice(summary, errors.length + failed.length > 0 ? "bad" : wider.length > 0 || trial.warnings ? "warn" : "good"), ...warnings(trial.warnings), found,
    !trial.warnings && h("div", {}, h("h2", {}, "Who gains and loses"), new Table("Changes", [
      { name: "Access", value: (c) => (c.widens ? "wider" : "narrower"), show: (c) => (c.widens ? badge("wider", "warn") : badge("narrower")) },
      { name: "Who", value: (c) => c.who },
      { name: "Object", value: (c) => c.object },
      { name: "What", value: (c) => c.what },
      { name: "Before", value: (c) => c.before },
      { name: "After", value: (c) => c.after },
    ], changes, "Nobody gains or loses anything.").element),
    h("h2", {}, "Tests"),
    new Table("Tests", [
      { name: "Outcome", value: outcome, show: (t) => badge(outcome(t), t.passed ? "good" : t.skipped ? "" : "bad") },
      { name: "Test", value: (t) => t.name },
      { name: "Where", value: (t) => t.where, show: (t) => pointer(t.where) },
      { name: "Why", value: (t) => [t.why, t.output].filter(Boolean).join("\n") },
    ], tests, "There is no test. One is a rule named test_…, in a file named …_test.rego.").element,
  ];
}

/** @type {Page} */
export async function policy({ self, signal }) {
  const [bundle, sources] = await Promise.all([call("GET /v1/bundle", { signal }), call("GET /v1/bundle/sources", { signal })]);
  if (author !== self.user) {
    edits.clear();
    author = self.user;
  }
  const { fields, pointer } = editor(new Map(Object.entries(sources.files ?? {})));
  return [
    heading("Policy", "Try a change against today's users and streams. Nothing is saved here: download the file, and ship it as you do the bundle."),
    facts({ Bundle: bundle.name, "Active since (UTC)": moment(bundle.since), Signature: bundle.verified ? badge("verified", "good") : "not required" }),
    bundle.problem && notice(`The bundle's source is not in force: ${bundle.problem}`, "bad"),
    sources.omitted && notice(`Too large to edit here: ${sources.omitted.join(", ")}`),
    !self.rights?.includes("adjust") && notice("Trying a change runs it in the gateway, which takes the adjust right too.", "warn"),
    question(signal, fields, "Check, test and compare", async (_, own) =>
      report(await call("POST /v1/bundle/trial", { body: { files: Object.fromEntries(edits) }, signal: own }), pointer)),
  ];
}
