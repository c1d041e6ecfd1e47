// The table of grants.

import { api, messageOf } from "./api.js";
import { badge, brief, byID, dotted, el, notify, quiet, refill, row, warn, when } from "./dom.js";
import { callLink } from "./explanation.js";

export async function refreshGrants() {
  /** @type {import("./api.js").Grant[]} */
  const grants = await api("grants");
  grants.sort((a, b) => Number(b.state === "live") - Number(a.state === "live"));
  byID("no-grants").hidden = grants.length > 0;
  refill(byID("grant-rows"), grants.map((grant) => row(
    badge(grant.state),
    el("div", {},
      grant.call ? callLink(`approved-${grant.id}`, grant.call) : brief(grant.gives),
      el("p", { className: "quiet" }, dotted(grant.id, grant.call && "only this call", grant.call?.why, grant.problem))),
    grant.agent,
    grant.issuer,
    grant.uses ? `${grant.used ?? 0} of ${grant.uses}` : quiet("no limit"),
    when(grant.expires),
    ["live", "invalid"].includes(grant.state) && revokeButton(grant.id),
  )));
}

/** @param {string} id */
const revokeButton = (id) =>
  el("button", { id: `revoke-${id}`, className: "danger stop", ariaLabel: `Revoke ${id}`, onclick: () => revoke(id) }, "Revoke");

/** @param {string} id */
async function revoke(id) {
  try {
    await api(`grants/${encodeURIComponent(id)}/revoke`, {});
    notify(`Revoked ${id}.`);
  } catch (error) {
    warn(`Revoking ${id} was not confirmed: ${messageOf(error)}`);
  }
}
