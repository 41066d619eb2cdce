// Fills the timeline with the spans in view, merged down to the plot's pixels, so that any log draws quickly.
const timeline = document.getElementById("timeline");
const { logs, links } = readData("logs");
const LABELLED = 44; // [px] Blind time that is so wide is named in the plot.
// The log in the timeline, its range of time, and the mark of the event that the details tell of.
const view = { place: 0, range: logs[0].range, event: null };

function fromHalf(bits) {
  const exponent = (bits >> 10) & 31;
  const size = exponent ? (1024 + (bits & 1023)) * 2 ** (exponent - 25) : (bits & 1023) * 2 ** -24;
  return bits >> 15 ? -size : size;
}

function spansOf(log) {
  return (log.spans ??= {
    start: unpack(log.start, Float64Array),
    length: unpack(log.length, Float32Array),
    resumes: unpack(log.resumes, Uint8Array),
    highest: Float32Array.from(unpack(log.highest, Uint16Array), fromHalf),
  });
}

// Returns the unbroken stretches in view. Each is a list of points: a time, and the spans that it stands for.
function stretchesIn({ start, length, resumes }, from, to, pixel) {
  const stretches = [];
  let last = null;
  for (let k = 0; k < start.length; k++) {
    const end = start[k] + length[k];
    // A neighbour just out of view is kept, so that the curve runs to the edge.
    const before = (resumes[k + 1] === 0 ? start[k + 1] : end) < from;
    const after = (k && !resumes[k] ? start[k - 1] + length[k - 1] : start[k]) > to;
    if (before || after) {
      last = null;
      continue;
    }
    const column = Math.floor((start[k] - from) / pixel);
    if (!last || (resumes[k] && Math.abs(start[k] - last.end) > pixel)) {
      stretches.push([]);
      last = null;
    }
    if (last?.column === column) Object.assign(last, { stop: k + 1, end });
    else stretches.at(-1).push((last = { column, first: k, stop: k + 1, start: start[k], end }));
  }
  return stretches.map((groups) =>
    groups.flatMap((group) => {
      const isWide = group.end - group.start > 2 * pixel || groups.length === 1;
      return (isWide ? [group.start, group.end] : [(group.start + group.end) / 2]).map((t) => ({ ...group, t }));
    }),
  );
}

function curve(log, stretches, { high, low }) {
  const { start, highest } = spansOf(log);
  const x = [];
  const y = [];
  const follow = (points, column, sign) => {
    const offset = column * start.length;
    for (const { t, first, stop } of points) {
      let value = -Infinity;
      for (let k = first; k < stop; k++) value = Math.max(value, highest[offset + k]);
      x.push(t - log.origin);
      y.push(sign * value);
    }
  };
  for (const points of stretches) {
    follow(points, high, 1);
    if (low != null) follow([...points].reverse(), low, -1);
    x.push(null);
    y.push(null);
  }
  // The score's axis is logarithmic. A low score runs along its floor, since no curve would mean a fault.
  return { x, y: low == null ? y.map((score) => score === null ? null : Math.max(score, 0.1)) : y, customdata: y };
}

// Returns the start and end on the time axis of the marks in view, each wide enough to be seen.
function boxesOf(log, marks, [from, to], pixel) {
  return marks
    .filter(([start, end]) => end >= from && start <= to)
    .map(([start, end]) => {
      const extra = Math.max(0, pixel - (end - start) / 2);
      return [Math.max(start - extra, from), Math.min(end + extra, to)].map((t) => t - log.origin);
    });
}

// One shape holds all the marks of a kind, which is named as its colour is.
function shade(marks, boxes, [y0, y1], opacity) {
  return ["measured", "second", "blind", "disturbance", "contact", "collision"].flatMap((kind) => {
    const own = boxes(marks.filter((mark) => mark[2] === kind));
    const path = own.map(([x0, x1]) => `M${x0.toFixed(6)},${y0}H${x1.toFixed(6)}V${y1}H${x0.toFixed(6)}Z`).join("");
    const look = { fillcolor: colour(kind), fillrule: "nonzero", line: { width: 0 }, layer: opacity < 1 ? "below" : "above", opacity };
    return path ? [{ type: "path", name: kind, path, xref: "x", yref: "y", ...look }] : [];
  });
}

// Blind time is hatched and named, so that it differs from all else even in black and white.
function hatch(data, layout, boxes, pixel, [y0, y1]) {
  Object.assign(data.find((trace) => trace.name === "blind"), {
    x: boxes.flatMap(([x0, x1]) => [x0, x1, x1, x0, x0, null]),
    y: boxes.flatMap(() => [y0, y0, y1, y1, y0, null]),
  });
  const name = { text: "<b>blind</b>", y: 0.05, yref: "y", showarrow: false, font: { size: 10, color: "white" } };
  const wide = boxes.filter(([x0, x1]) => x1 - x0 > LABELLED * pixel);
  layout.annotations.push(...wide.map(([x0, x1]) => ({ ...name, x: (x0 + x1) / 2 })));
}

// A joint with a long name gets smaller letters, so that its heading is whole on a phone.
function fitHeadings(headings, width) {
  for (const heading of headings) {
    const letters = heading.text.replace(/<[^>]+>/g, "").length;
    heading.font = { size: Math.min(12, width / (0.6 * letters)) };
  }
}

// Gives each residual's axis the same room on both sides of zero, and round ticks clear of its neighbours'.
function scale(layout, data) {
  const sizes = {};
  for (const { yaxis, y, meta } of data) {
    if (meta) sizes[yaxis] = y.reduce((most, value) => Math.max(most, Math.abs(value)), sizes[yaxis] ?? 0);
  }
  for (const [name, largest] of Object.entries(sizes)) {
    const axis = layout[name.replace("y", "yaxis")];
    if (axis.type === "log") {
      axis.range[1] = Math.log10(1.5 * Math.max(largest, 1.5));
      continue;
    }
    const size = 1.06 * largest || 1;
    const decade = 10 ** Math.floor(Math.log10(0.85 * size));
    const tick = decade * [8, 6, 5, 4, 3, 2, 1.5, 1].find((first) => first * decade <= 0.851 * size);
    Object.assign(axis, { range: [-size, size], tickvals: [-tick, 0, tick] });
  }
}

let drawnWidth = 0;
let isStale = false;

function draw() {
  [drawnWidth, isStale] = [timeline.clientWidth, false];
  const [log, [from, to]] = [logs[view.place], view.range];
  const width = Math.max(drawnWidth - 60, 100);
  const pixel = (to - from) / width;
  const boxes = (marks) => boxesOf(log, marks, view.range, pixel);
  const stretches = stretchesIn(spansOf(log), from, to, pixel);
  const { data, layout } = readData("timeline");
  for (const trace of data) if (trace.meta) Object.assign(trace, curve(log, stretches, trace.meta));
  const lastLane = layout.yaxis.tickvals.length - 1;
  const lane = (number) => [number - 0.35, number + 0.45];
  const underLanes = [lastLane + 0.5, layout.yaxis.range[0]];
  const frame = { type: "rect", yref: "y", y0: -0.45, y1: underLanes[1], line: { color: colour("signal"), width: 1 } };
  layout.shapes.push(
    ...shade(log.events, boxes, underLanes, 0.17),
    ...shade([...log.faults, ...log.events], boxes, lane(0), 1),
    ...shade(log.truth, boxes, lane(1), 1),
    ...shade(log.process, boxes, lane(lastLane), 1),
    ...boxes(view.event ? [view.event] : []).map(([x0, x1]) => ({ ...frame, x0: x0 - 3 * pixel, x1: x1 + 3 * pixel })),
  );
  fitHeadings(layout.annotations, width);
  hatch(data, layout, boxes(log.faults), pixel, underLanes);
  scale(layout, data);
  layout.xaxis.range = layout.xaxis2.range = [from - log.origin, to - log.origin];
  const steps = stretches.flat().map(({ start, end }) => end - start);
  const widest = steps.reduce((most, step) => Math.max(most, step), 0);
  const merged = widest > 4 * pixel ? `; one step is the range over up to ${Number(widest.toPrecision(2))} s` : "";
  layout.xaxis.title = { text: `time${log.origin ? ` after ${log.origin} s` : ""} [s]${merged}` };
  layout.dragmode = timeline.layout.dragmode;
  return Plotly.react(timeline, data, layout);
}

// Changes the view. Changes that come faster than they can be drawn, as from a held key, are drawn as one.
function show(change) {
  Object.assign(view, change);
  if (!isStale) drawn = drawn.then(draw);
  isStale = true;
  return drawn;
}

// Where the spans are coarse, the range takes in a few of them, so that a peak still looks like one.
function rangeAround(log, [from, to]) {
  const { start, length } = spansOf(log);
  const coarseness = length[start.findIndex((t, k) => t <= from && from <= t + length[k])] ?? 0;
  const margin = Math.max(0.25, 0.5 * (to - from), 4 * coarseness);
  return [from - margin, to + margin];
}

// The curves are merged to the plot's pixels, so another width needs another drawing. Printing cannot wait for it.
addEventListener("resize", () => timeline.clientWidth !== drawnWidth && show({}));
for (const moment of ["beforeprint", "afterprint"]) addEventListener(moment, draw);
