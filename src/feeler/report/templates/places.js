// Draws the arm as it stood at one event, with the touched point, its uncertainty and the force.
const armView = document.getElementById("arm");
const arm = armView && readData("shapes");
const plus = (a, share, b) => a.map((part, k) => part + share * b[k]);
const coordinates = (points) => Object.fromEntries([..."xyz"].map((axis, k) => [axis, points.map((point) => point?.[k] ?? null)]));

function forceTraces(point, force, radius) {
  const length = 0.25 * arm.reach;
  const way = force.map((part) => part / Math.hypot(...force));
  const ink = colour("ink");
  const rings = [0, 1, 2].flatMap((axis) => [
    ...Array.from({ length: 33 }, (_, n) => {
      const around = [0, Math.cos((n * Math.PI) / 16), Math.sin((n * Math.PI) / 16)];
      return plus(point, radius, around.map((_, k) => around[(k + axis) % 3]));
    }),
    null,
  ]);
  const line = (name, points, width) => ({ type: "scatter3d", name, ...coordinates(points), mode: "lines", line: { color: ink, width } });
  const [u, v, w] = way.map((part) => [part]);
  const head = { u, v, w, anchor: "tip", sizemode: "raw", sizeref: 0.45 * length, showscale: false };
  return [
    { type: "scatter3d", name: "point", ...coordinates([point]), mode: "markers", marker: { color: ink, size: 3 } },
    line("uncertainty", rings, 2),
    line("force", [plus(point, -length, way), point], 6),
    { type: "cone", ...coordinates([point]), ...head, colorscale: [[0, ink], [1, ink]] },
  ].map((trace) => ({ ...trace, hoverinfo: "skip" }));
}

// A new view looks across the force, from the touched side, so that neither the arrow nor the point is hidden.
function cameraFor(force) {
  const heading = force ? Math.atan2(-force[1], -force[0]) + 1.1 : 0.8;
  return { eye: { x: 1.9 * Math.cos(heading), y: 1.9 * Math.sin(heading), z: 0.65 }, center: { x: 0, y: 0, z: -0.2 } };
}

// Without an event, or without its pose, the view is hidden: it must not go on showing another.
function drawArm([, , kind, , , candidates, , , place] = []) {
  if (!armView) return;
  armView.parentElement.classList.toggle("empty", !place);
  if (!place) return;
  const [link, q, point, force, , uncertainty] = place;
  const lookOf = (own) => {
    const isCandidate = own === link || candidates.includes(arm.links[own].coupling[0] + 1);
    return isCandidate ? { color: colour(kind), opacity: own === link ? 0.6 : 0.25 } : {};
  };
  const traces = [...armTraces(arm, q, lookOf), ...(point ? forceTraces(point, force, uncertainty / 1000) : [])];
  const { layout } = readData("arm");
  fitScene(layout.scene, traces);
  // The view is too small for numbers, and the details beside it have them.
  for (const axis of "xyz") Object.assign(layout.scene[`${axis}axis`], { showticklabels: false, title: { text: axis, font: { size: 10 } } });
  layout.scene.camera = cameraFor(force);
  document.getElementById("arm-caption").textContent = point
    ? `The arrow is the force of ${Math.hypot(...force).toFixed(0)} N.`
    : "No point is known. Candidates are coloured.";
  drawn = drawn.then(() => Plotly.react(armView, traces, layout));
}

function placeFacts(place) {
  if (!place) return {};
  const [, , point, force, wrench, uncertainty, isSingular] = place;
  const listed = (values) => values.join(", ").replaceAll("-", "−");
  const caveat = isSingular ? " (near a singularity: unreliable)" : "";
  return {
    "point in the base frame [mm]": point ? `${listed(point.map((part) => Math.round(1000 * part)))} ± ${uncertainty}` : "not known",
    ...(force && { "force in the base frame [N]": listed(force) }),
    ...(wrench && { "wrench at the flange [N, N·m]": listed(wrench) + caveat }),
  };
}
