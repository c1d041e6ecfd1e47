// Signs in, switches views, and keeps the one in sight up to date.

import { api, CutOff, messageOf, SignedOut, signIn } from "./api.js";
import { refreshCalls } from "./calls.js";
import { byID, dotted, field } from "./dom.js";
import { refreshGrants } from "./grants.js";
import { refreshOverview } from "./overview.js";
import { visible } from "./text.js";
import { refreshTimeline, watchFilters } from "./timeline.js";

const views = ["inbox", "grants", "timeline", "overview"];
const pollMS = 1000;
/** Things also expire without a record. */
const staleMS = 15000;

let view = views[0];
/** @type {"connected" | "signed-out" | "cut-off"} */
let link = "connected";
/** The log's length when the page was last drawn, or -1 if it must be drawn anew. */
let drawnSeq = -1;
let staleAt = 0;
let drawing = false;
let drawingProblem = "";
let wake = () => {};

function redraw() {
  drawnSeq = -1;
  wake();
}

/** @param {string} fragment */
const tokenIn = (fragment) => new URLSearchParams(fragment.slice(1)).get("token");

function route() {
  // The token comes in the fragment, which no server or proxy sees, and leaves the address at once.
  const token = tokenIn(location.hash);
  if (token) {
    signIn(token);
    link = "connected";
    history.replaceState(null, "", "#inbox");
  }
  view = views.find((name) => location.hash === `#${name}`) ?? views[0];
  show();
  redraw();
}

/** A page that is not connected shows nothing that may be out of date. */
function show() {
  const connected = link === "connected";
  for (const name of views) byID(name).hidden = !connected || name !== view;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.getAttribute("href") === `#${view}` ? "page" : null;
  byID("views").hidden = byID("context").hidden = !connected;
  byID("login").hidden = connected;
  for (const state of ["signed-out", "cut-off"]) byID(state).hidden = link !== state;
  if (connected) return;
  document.title = link === "cut-off" ? "Cut off · knotrust" : "knotrust";
  /** @type {HTMLDialogElement} */ (byID("dialog")).close();
  if (link === "signed-out") field("token").focus();
}

/** @param {typeof link} state */
function setLink(state) {
  if (state === link) return;
  link = state;
  show();
}

/** @param {string} text */
function report(text) {
  if (byID("problem").textContent !== text) byID("problem").replaceChildren(visible(text, "\n"));
  byID("problem").hidden = !text;
}

/**
 * One drawing runs at a time, so an old answer never overwrites a newer one.
 * @param {import("./api.js").Status} status
 */
async function draw(status) {
  if (drawing || (status.seq === drawnSeq && Date.now() < staleAt)) return;
  drawing = true;
  // A held call can be read only just after its record, so look once more.
  staleAt = Date.now() + (status.seq === drawnSeq ? staleMS : 0);
  drawnSeq = status.seq;
  byID("context").replaceChildren(visible(dotted(status.project, status.task && `task ${status.task}`, status.approver)));
  try {
    await refreshCalls(status);
    if (view === "grants") await refreshGrants();
    if (view === "timeline") await refreshTimeline();
    if (view === "overview") await refreshOverview(status);
    drawingProblem = "";
    if (drawnSeq < 0) wake(); // the view changed meanwhile
  } catch (error) {
    drawnSeq = -1;
    drawingProblem = `This view is out of date: ${messageOf(error)}`;
  }
  drawing = false;
}

/** Does not wait for the drawing, so that a server that hangs in the middle of one is noticed. */
async function checkLink() {
  try {
    /** @type {import("./api.js").Status} */
    const status = await api("status");
    setLink("connected");
    report(status.problem || drawingProblem || status.notice || "");
    draw(status);
  } catch (error) {
    drawnSeq = -1;
    report(error instanceof CutOff ? "" : messageOf(error));
    setLink(error instanceof SignedOut ? "signed-out" : "cut-off");
  }
}

async function poll() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = () => resolve(undefined)));
    if (link !== "signed-out") await checkLink();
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
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (link !== "connected" || typing || modified || document.querySelector("dialog[open]")) return;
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
  const pasted = field("token").value.trim();
  field("token").value = "";
  // Each run of "knotrust ui" may have another port, so its link is followed.
  if (/^https?:\/\/[^#]+#token=./.test(pasted) && URL.canParse(pasted)) return location.assign(pasted);
  signIn(pasted);
  link = "connected";
  route();
};

// The footer grows with its notices, and whatever has the focus must stay above it.
const footer = byID("footer");
new ResizeObserver(() => document.documentElement.style.setProperty("--footer-height", `${footer.offsetHeight}px`)).observe(footer);

window.onhashchange = route;
byID("scope").oninput = redraw;
watchFilters(redraw);
route();
poll();
