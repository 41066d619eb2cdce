"use strict";

const readData = (name) => JSON.parse(document.getElementById(`${name}-data`).textContent);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);

// A 3D view would print blank, since WebGL drops each picture once it is on the screen. Plotly has no setting for this.
const getContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, settings) {
  return getContext.call(this, kind, { ...settings, preserveDrawingBuffer: true });
};

// Resolves once every figure is drawn. A report's own script adds its work with `drawn = drawn.then(...)`.
let drawn = Promise.all(
  [...document.querySelectorAll(".plot")].map((place) => {
    const { data, layout } = readData(place.id);
    // Named one by one, since Plotly's own set has a button that uploads the figure.
    const buttons = layout.scene ? ["resetCameraLastSave3d"] : ["zoom2d", "pan2d", "resetScale2d"];
    const config = { responsive: true, displaylogo: false, showTips: false };
    return Plotly.newPlot(place, data, layout, { ...config, modeBarButtons: [[...buttons, "toImage"]] });
  }),
);

// The browser prints as soon as `beforeprint` is handled, and before that it knows only the screen's layout.
// So the paper's style is switched on by hand, and nothing here may wait.
function layOut(isPaper) {
  document.getElementById("screen-style").media = isPaper ? "not all" : "screen";
  document.getElementById("paper-style").media = isPaper ? "all" : "print";
  for (const plot of document.querySelectorAll(".plot")) {
    if (plot.layout.scene) continue;
    Plotly.relayout(plot, { autosize: true });
    // If a legend's rows have changed, the first pass has put off placing it.
    if (plot.querySelector(".legend")) Plotly.relayout(plot, { autosize: true });
  }
}

// Paper does not scroll, so what is still too wide is made smaller.
function shrinkToFit() {
  const contents = [...document.querySelectorAll(".scroll > *")];
  for (const content of contents) content.style.removeProperty("--fit");
  const fits = contents.map((content) => content.parentElement.clientWidth / content.offsetWidth);
  contents.forEach((content, place) => fits[place] < 1 && content.style.setProperty("--fit", 0.98 * fits[place]));
}

addEventListener("beforeprint", () => {
  layOut(true);
  shrinkToFit();
});
addEventListener("afterprint", () => layOut(false));
