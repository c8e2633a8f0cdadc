// Drawing with plotly.js, which is loaded only by the pages that have a figure.

const settings = document.querySelector("[data-plotly]")?.dataset;
const touch = matchMedia("(pointer: coarse)").matches;
let loading;

export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: settings.plotly, onload: resolve });
    script.onerror = () => {
      loading = undefined;
      reject(new Error("The charts could not be loaded."));
    };
    document.head.append(script);
  });
  return loading;
}

export async function draw(place, figure) {
  await loadPlotly();
  const text = JSON.stringify(figure);
  if (place.drawn === text) return;
  place.hidden = !figure;
  if (figure) {
    // On a phone, dragging scrolls the page until the magnifier is tapped.
    const still = place.matches(".still");
    const layout = { ...figure.layout, dragmode: touch || still ? false : "zoom" };
    // A figure that came with the page undoes its own zoom. The charts over time leave that to trends.js.
    const [doubleClick, ...back] = place.dataset.figure ? ["reset", "resetScale2d"] : [false];
    const config = { ...JSON.parse(settings.config), doubleClick, modeBarButtons: [["zoom2d", ...back, "toImage"]] };
    place.style.height = `${layout.height}px`;
    await Plotly.react(place, figure.data, layout, { ...config, showTips: false, displayModeBar: still ? false : touch || "hover" });
  }
  place.drawn = text;
  await new Promise((resolve) => setTimeout(resolve)); // lets the browser paint, and take keys, between figures
}

// A chart is drawn for the screen's width. With a viewBox, the stylesheet can scale it to the paper's.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) {
    const [width, height] = ["width", "height"].map((name) => svg.getAttribute(name));
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    svg.closest(".figure")?.style.setProperty("--shape", `${width} / ${height}`);
  }
});
addEventListener("afterprint", () => document.querySelectorAll(".main-svg").forEach((svg) => svg.removeAttribute("viewBox")));
