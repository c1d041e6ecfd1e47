// The table of grants.

import { api } from "./api.js";
import { badge, byID, code, el, notify, quiet, refill, row, when } from "./dom.js";

export async function refreshGrants() {
  /** @type {import("./api.js").Grant[]} */
  const grants = await api("grants");
  grants.sort((a, b) => Number(b.state === "live") - Number(a.state === "live"));
  byID("no-grants").hidden = grants.length > 0;
  refill(byID("grant-rows"), grants.map((grant) => row(
    badge(grant.state),
    el("div", {}, code(grant.gives), el("br", {}), quiet(grant.id, grant.problem && `: ${grant.problem}`)),
    grant.agent,
    grant.issuer,
    grant.uses ? `${grant.used ?? 0} of ${grant.uses}` : quiet("no limit"),
    when(grant.expires),
    ["live", "invalid"].includes(grant.state) &&
      el("button", { id: `revoke-${grant.id}`, className: "danger stop", ariaLabel: `Revoke ${grant.id}`, onclick: () => revoke(grant.id) }, "Revoke"),
  )));
}

/** @param {string} id */
async function revoke(id) {
  try {
    await api(`grants/${encodeURIComponent(id)}/revoke`, {});
    notify(`Revoked ${id}.`);
  } catch (error) {
    notify(`Not revoked: ${/** @type {Error} */ (error).message}`);
  }
}
