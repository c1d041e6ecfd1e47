// Signs in, switches views, and keeps the one in sight up to date.

import { api, SignedOut, signIn } from "./api.js";
import { refreshCalls } from "./calls.js";
import { byID, field, visible } from "./dom.js";
import { refreshGrants } from "./grants.js";
import { refreshTimeline, watchFilters } from "./timeline.js";

const views = ["inbox", "grants", "timeline"];
const pollMS = 1000;
/** Things also expire without a record. */
const staleMS = 15000;

let view = views[0];
let signedIn = true;
/** The log's length when the page was last drawn, or -1 if it must be drawn anew. */
let drawnSeq = -1;
let staleAt = 0;
let wake = () => {};

function redraw() {
  drawnSeq = -1;
  wake();
}

function route() {
  // The token comes in the fragment, which no server or proxy sees, and leaves the address at once.
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    signIn(token);
    signedIn = true;
    history.replaceState(null, "", "#inbox");
  }
  view = views.find((name) => location.hash === `#${name}`) ?? views[0];
  show();
  redraw();
}

function show() {
  for (const name of views) byID(name).hidden = !signedIn || name !== view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#${view}` ? "page" : null;
  /** @type {HTMLElement} */ (document.querySelector("nav")).hidden = !signedIn;
  byID("login").hidden = signedIn;
  if (!signedIn) field("token").focus();
}

/** @param {string} text */
function report(text) {
  if (byID("problem").textContent !== text) byID("problem").replaceChildren(visible(text, "\n"));
  byID("problem").hidden = !text;
}

async function refresh() {
  /** @type {import("./api.js").Status} */
  const status = await api("status");
  if (status.seq !== drawnSeq || Date.now() > staleAt) {
    // A held call can be read only just after its record, so look once more.
    [drawnSeq, staleAt] = [status.seq, Date.now() + (status.seq === drawnSeq ? staleMS : 0)];
    byID("context").replaceChildren(visible([status.project, status.task && `task ${status.task}`, status.approver].filter(Boolean).join(" · ")));
    if (view === "grants") await refreshGrants();
    if (view === "timeline") await refreshTimeline();
    await refreshCalls();
  }
  report(status.problem ?? "");
}

/** One refresh runs at a time, so an old answer never overwrites a newer one. */
async function poll() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = () => resolve(undefined)));
    try {
      if (signedIn) await refresh();
    } catch (error) {
      drawnSeq = -1;
      report(/** @type {Error} */ (error).message);
      signedIn = !(error instanceof SignedOut);
      show();
    }
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pollMS))]);
  }
}

/** @param {number} step */
function moveFocus(step) {
  const stops = /** @type {HTMLElement[]} */ ([...byID(view).querySelectorAll(".stop")]);
  const at = stops.findIndex((stop) => stop.contains(document.activeElement));
  stops[Math.max(0, at + step)]?.focus();
}

/** No key approves by itself: that takes Tab to a button, and Enter. */
document.onkeydown = (event) => {
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (!signedIn || typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.key === "j" || event.key === "k") {
    moveFocus(event.key === "j" ? 1 : -1);
  } else if (event.key === "/" || views[Number(event.key) - 1]) {
    history.pushState(null, "", `#${views[Number(event.key) - 1] ?? "timeline"}`);
    route();
    if (event.key === "/") field("search").focus();
  } else {
    return;
  }
  event.preventDefault();
};

byID("login").onsubmit = (event) => {
  event.preventDefault();
  signIn(field("token").value);
  field("token").value = "";
  signedIn = true;
  route();
};

window.onhashchange = route;
watchFilters(redraw);
route();
poll();
