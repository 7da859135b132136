/** @import { Routes } from "../routes" */

const visitKey = "weir-visit";

/** The control API's answer to a request that failed. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error: string, hint?: string}} body
   */
  constructor(status, { error, hint }) {
    super(hint ? `${error}\nHint: ${hint}` : error);
    this.status = status;
  }
}

/** @returns {Routes["POST /v1/visits"]["response"] | null} */
export const currentVisit = () => JSON.parse(localStorage.getItem(visitKey) ?? "null");

/**
 * @param {string} path
 * @param {RequestInit} request
 */
async function send(path, request) {
  const response = await fetch(path, request).catch((cause) => {
    throw request.signal?.aborted ? cause : new Error("cannot reach the gateway", { cause });
  });
  const body = await response.json().catch(() => null);
  if (!response.ok || body === null) {
    throw new Refusal(response.status, body ?? { error: `the answer, of status ${response.status}, is not Weir's` });
  }
  return body;
}

/**
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {{name?: string, body?: Routes[Route]["request"], signal?: AbortSignal}} [options]
 * @returns {Promise<Routes[Route]["response"]>}
 */
export async function call(route, { name = "", body, signal } = {}) {
  const [method, path] = route.split(" ");
  const proof = currentVisit()?.proof ?? "none";
  const headers = { "Weir-Proof": proof, "Content-Type": "application/json" };
  try {
    return await send(path.replace("{name}", encodeURIComponent(name)), { method, headers, signal, body: body && JSON.stringify(body) });
  } catch (error) {
    if (error instanceof Refusal && error.status === 401 && proof === currentVisit()?.proof) {
      forgetVisit();
    }
    throw error;
  }
}

/** @param {{user?: string, password?: string, token?: string}} login with none of them, the browser's certificate counts */
export async function logIn({ user, password, token }) {
  const headers = new Headers();
  if (token) {
    headers.set("Authorization", `Bearer ${token.trim()}`);
  } else if (user) {
    headers.set("Authorization", `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`);
  }
  localStorage.setItem(visitKey, JSON.stringify(await send("/v1/visits", { method: "POST", headers })));
  dispatchEvent(new Event("visit"));
}

export async function logOut() {
  await call("DELETE /v1/sessions/{name}", { name: currentVisit()?.session }).finally(forgetVisit);
}

function forgetVisit() {
  localStorage.removeItem(visitKey);
  dispatchEvent(new Event("visit"));
}

// Another tab's login or logout is this one's too.
addEventListener("storage", ({ key }) => key === visitKey && dispatchEvent(new Event("visit")));
