"use strict";

const readData = (name) => JSON.parse(document.getElementById(`${name}-data`).textContent);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);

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
