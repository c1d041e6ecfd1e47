// The JSON API, and the shapes of its answers as far as the page reads them.

/**
 * @typedef {{project: string, approver: string, task?: string, seq: number, problem?: string, notice?: string,
 *   personal?: boolean}} Status
 * @typedef {{policy: string, layer?: string, file?: string, line?: number, effect: string, clause?: string, error?: string}} Finding
 * @typedef {{action: string, resource: {type: string, id: string}, outcome: string, labels?: string[],
 *   policies?: string[], findings?: Finding[], remedy?: string}} Effect
 * @typedef {{name: string, text: string, in_diff?: boolean}} Field
 * @typedef {{id: string, expires: string, agent: string, task?: string, by?: string, server?: string, tool: string,
 *   dir: string, elsewhere?: boolean, why?: string, requests: Effect[], fields: Field[], diff?: string, offer?: string,
 *   only_once?: string}} Review
 * @typedef {{id: string, name: string, made: string, why?: string}} Call
 * @typedef {{id: string, state: string, gives: string, agent: string, issuer: string, used?: number, uses?: number,
 *   expires: string, problem?: string, call?: Call}} Grant
 * @typedef {{seq: number, time: string, kind: string, id?: string, agent?: string, by?: string, task?: string,
 *   server?: string, tool?: string, outcome?: string, reason?: string, event?: string, message?: string, observed?: boolean,
 *   contained?: boolean, requests?: Effect[], profile?: string, door?: string, grants?: string[], approval?: string}} Entry
 * @typedef {{success?: boolean, duration_us?: number, message?: string, changed?: string[], reached?: string[],
 *   refused?: Effect[], omitted?: number, event?: string}} Result
 * @typedef {{decision: Entry, fields: Field[], result?: Result}} Explanation
 * @typedef {{start: string, allow: number, ask: number, deny: number}} Bucket
 * @typedef {{records: Entry[], calls: Record<string, Call>, about: Record<string, string>, buckets: Bucket[], more: boolean,
 *   partial: boolean}} Timeline
 * @typedef {{words: string[], cedar: string, warnings?: string[], names_url?: boolean, file?: string}} Rule
 * @typedef {{items: {name: string, count: number}[], more?: number}} Tally
 * @typedef {{task: string, allow: number, ask: number, deny: number, unconfirmed?: number, changed: Tally, ran: Tally,
 *   reached: Tally, refused: Tally}} TaskReport
 * @typedef {{id: string, call: string, count: number, rule?: Rule, no_rule?: string}} Prompt
 * @typedef {{project: string, workspace?: string, tasks: TaskReport[], prompts: Prompt[], problem?: string}} Report
 */

const tokenKey = "knotrust-token";

/** A server that is stopped refuses at once, but one that is suspended never answers. */
const patienceMS = { status: 5000, other: 60000 };

export class SignedOut extends Error {}

export class CutOff extends Error {}

/** What was asked about is not there, or no longer. */
export class Gone extends Error {}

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
    signal: AbortSignal.timeout(path === "status" ? patienceMS.status : patienceMS.other),
  }).catch(() => {
    throw new CutOff("knotrust did not answer.");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => {
    throw new CutOff(`Something other than knotrust answered, with HTTP status ${response.status}.`);
  });
  if (response.status === 401 || (response.status === 403 && path === "status")) throw new SignedOut(token ? error : "");
  throw response.status === 404 ? new Gone(error) : new Error(error);
}

/** @param {unknown} error */
export const messageOf = (error) => /** @type {Error} */ (error).message;
