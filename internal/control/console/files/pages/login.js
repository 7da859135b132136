import { logIn } from "../api.js";
import { h } from "../dom.js";
import { field, heading, question } from "../parts.js";

/** @param {AbortSignal} signal */
export function login(signal) {
  /** @param {Record<string, string>} values */
  const submit = (values) => logIn(values).then(() => []);
  return [
    heading("Log in"),
    question(signal, [
      field("User", "user", { required: true, autocomplete: "username", autocapitalize: "none" }),
      field("Password", "password", { required: true, type: "password", autocomplete: "current-password" }),
    ], "Log in", submit),
    h("details", {}, h("summary", {}, "With a token or a certificate"),
      question(signal, [field("Token; leave it empty for this browser's certificate", "token", { type: "password" })], "Log in that way", submit)),
  ];
}
