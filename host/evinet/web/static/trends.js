// An asset's charts over time. They share one period, which stands in the page's address. Zooming in any of
// them asks the server for that period, so that the charts then show every reading.

import { draw, loadPlotly } from "./figures.js";

const REDRAW_MS = 60000; // with no new reading, only the present moves
const DASHES = { dash: "6 3", dot: "2 2", dashdot: "6 2 2 2", longdash: "11 3", longdashdot: "11 2 2 2" };
const section = document.querySelector("[data-figures]");
let shown = {};
let turn = 0;
let again;

function showPeriod(range) {
  const address = new URL(location);
  for (const [place, name] of ["start", "end"].entries()) {
    if (range) address.searchParams.set(name, range[place].replace(" ", "T"));
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
  again().catch(() => (document.getElementById("figures-note").textContent = "The charts could not be fetched."));
}

function listen(place) {
  place.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) showPeriod(place.layout.xaxis.range);
  });
  place.on("plotly_doubleclick", () => showPeriod(null));
}

function keyItem({ name, colour, dash, sample }) {
  const item = document.createElement("li");
  item.innerHTML = '<svg width="26" height="12" aria-hidden="true"><path stroke-width="2"/></svg>';
  const path = item.querySelector("path");
  path.setAttribute("d", sample ? "M13 1l5 5-5 5-5-5z" : "M0 6h26");
  path.setAttribute(sample ? "fill" : "stroke", colour);
  path.setAttribute("stroke-dasharray", DASHES[dash] ?? "none");
  item.append(name);
  return item;
}

// Gives each chart a place, in order, and returns them all.
function placesFor(figures) {
  const grid = document.getElementById("trends");
  const fixed = [...document.querySelectorAll(".figure.still")];
  const ids = Object.keys(figures).filter((id) => !["triangle", "pentagon"].includes(id));
  if (ids.join() !== [...grid.children].map((place) => place.id).join()) {
    const fresh = (id) => Object.assign(document.createElement("div"), { id, className: "figure", role: "group" });
    const places = ids.map((id) => document.getElementById(id) ?? fresh(id));
    for (const old of grid.children) if (old.drawn && !places.includes(old)) Plotly.purge(old);
    grid.replaceChildren(...places);
  }
  for (const place of grid.children) {
    place.style.height = `${figures[place.id].layout.height}px`;
    place.ariaLabel = `Chart: ${figures[place.id].layout.title.text}`;
  }
  return [...grid.children, ...fixed];
}

export async function refreshFigures(ask, isLatest, isPressed) {
  if (!section) return;
  again = () => refreshFigures(ask, () => true, () => false);
  const wanted = section.dataset.version + location.search;
  if (shown.wanted === wanted && Date.now() - shown.time < REDRAW_MS) return;
  const mine = ++turn;
  const [response] = await Promise.all([ask(section.dataset.figures + location.search), loadPlotly()]);
  const { figures, key, note } = await response.json();
  const mustStop = () => mine !== turn || !isLatest() || (isPressed() && shown.wanted);
  if (mustStop()) return;
  document.getElementById("figures-note").textContent = note;
  document.getElementById("figures-key").replaceChildren(...key.map(keyItem));
  document.getElementById("zoom-out").hidden = !new URLSearchParams(location.search).has("start");
  for (const place of placesFor(figures)) {
    if (mustStop()) return;
    const isNew = !place.drawn && !place.matches(".still");
    await draw(place, figures[place.id] ?? null);
    if (isNew) listen(place);
  }
  shown = { wanted, time: Date.now() };
  document.getElementById("trends").dataset.drawn = location.search;
}

document.getElementById("zoom-out")?.addEventListener("click", () => showPeriod(null));
