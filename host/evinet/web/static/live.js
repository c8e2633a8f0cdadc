// Keeps a page current by fetching it again, and says so plainly when that fails.

import { handleAlarms, updatingAlarms } from "./alarms.js";
import { ask, causeOf } from "./ask.js";
import { draw } from "./figures.js";
import { morph } from "./morph.js";
import { refreshFigures } from "./trends.js";
import { handleUploads } from "./uploads.js";

const PAUSE_MS = 4000;
const banner = document.getElementById("lost");
const pulse = document.getElementById("pulse");
let heard = Date.now();
let title = document.title;
let pressed = false;
let timer;
let turn = 0;

function show(problem) {
  if (!problem) heard = Date.now();
  if (problem && banner.dataset.problem !== problem) {
    const since = new Date(heard).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
    banner.textContent = `Not live. ${problem} What you see is from ${since}. Trying again…`;
  }
  banner.dataset.problem = problem;
  banner.hidden = !problem;
  document.body.classList.toggle("lost", Boolean(problem));
  pulse.textContent = problem ? "Not live" : "Live";
  document.title = problem ? `Not live: ${title}` : title;
}

async function updatePage(isLatest) {
  // A page about an uploaded file does not change, and is costly to make: only its bar is kept current.
  const isStill = Boolean(document.querySelector("[data-still]"));
  const text = await (await ask(isStill ? `/${location.pathname.split("/")[1]}` : location.pathname + location.search)).text();
  // Nothing moves under a finger or a drag, and a slow answer never replaces a newer one.
  if (pressed || !isLatest()) return;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  const focused = document.activeElement;
  updatingAlarms(fresh, () => {
    for (const part of document.querySelectorAll(isStill ? "#nav" : "[data-live]")) morph(part, fresh.getElementById(part.id));
  });
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (!isStill) title = fresh.title;
}

const updateFigures = (isLatest) => refreshFigures(ask, isLatest, () => pressed);

async function refresh(steps = [updatePage, updateFigures]) {
  const [mine, started] = [++turn, Date.now()];
  const isLatest = () => mine === turn;
  clearTimeout(timer);
  let problem = "";
  try {
    for (const step of steps) await step(isLatest);
  } catch (error) {
    problem = causeOf(error);
  }
  if (!isLatest()) return;
  show(problem);
  // A large fleet is asked less often, so that open pages cannot keep its server busy.
  const rest = problem || steps.length < 2 ? 0 : Math.min(5 * (Date.now() - started), 30000);
  timer = setTimeout(() => document.hidden || refresh(), Math.max(PAUSE_MS, rest));
}

for (const name of ["pointerdown", "pointermove", "pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(name, (event) => (pressed = name.startsWith("pointer") && event.buttons === 1), name !== "blur");
}
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("online", () => refresh());

show("");
handleAlarms(refresh);
handleUploads();
refresh([updateFigures]);
for (const place of document.querySelectorAll("[data-figure]")) await draw(place, JSON.parse(place.dataset.figure));
