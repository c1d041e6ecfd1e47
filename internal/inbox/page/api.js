// The JSON API, and the shapes of its answers as far as the page reads them.

/**
 * @typedef {{project: string, approver: string, task?: string, seq: number, problem?: string}} Status
 * @typedef {{policy: string, file?: string, line?: number, effect: string, clause?: string, error?: string}} Finding
 * @typedef {{action: string, resource: {type: string, id: string}, outcome: string, labels?: string[],
 *   policies?: string[], findings?: Finding[], remedy?: string}} Effect
 * @typedef {{name: string, text: string, in_diff?: boolean}} Field
 * @typedef {{id: string, expires: string, agent: string, task?: string, by?: string, server?: string, tool: string,
 *   dir: string, elsewhere?: boolean, requests: Effect[], fields: Field[], diff?: string, offer?: string,
 *   only_once?: string}} Review
 * @typedef {{id: string, state: string, gives: string, agent: string, issuer: string, used?: number, uses?: number,
 *   expires: string, problem?: string}} Grant
 * @typedef {{seq: number, time: string, kind: string, id?: string, agent?: string, by?: string, task?: string,
 *   server?: string, tool?: string, outcome?: string, reason?: string, event?: string, message?: string,
 *   observed?: boolean, requests?: Effect[], profile?: string, door?: string, grants?: string[], approval?: string}} Entry
 * @typedef {{decision: Entry, fields: Field[], result?: {success?: boolean, duration_us?: number, message?: string}}} Explanation
 * @typedef {{start: string, allow: number, ask: number, deny: number}} Bucket
 * @typedef {{records: Entry[], about: Record<string, string>, buckets: Bucket[], more: boolean, partial: boolean}} Timeline
 */

const tokenKey = "knotrust-token";

export class SignedOut extends Error {}

/** @param {string} token */
export const signIn = (token) => sessionStorage.setItem(tokenKey, token.trim());

/**
 * Gets a path, or posts body to it.
 * @template T
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function api(path, body) {
  const token = sessionStorage.getItem(tokenKey);
  if (token && !/^[!-~]+$/.test(token)) throw new SignedOut("That is not a token: it holds a space or a character outside ASCII.");
  const response = await fetch(`api/v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("knotrust does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `HTTP status ${response.status}` }));
  if (response.status === 401 || (response.status === 403 && path === "status")) throw new SignedOut(token ? error : "");
  throw new Error(error);
}
