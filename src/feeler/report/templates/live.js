// Shows what `live.live_status` describes. The words do not wait for the 3D view, which may be slow.
const arm = readData("arm");
const part = (id) => document.getElementById(id);
const [ARM, PERSON, CONTACT, COLLISION, POINT] = [0, 1, 2, 3, 4];
const [PERIOD, PATIENCE] = [100, 2000]; // [ms]
const METRES_PER_NEWTON = 0.006;
let shown = null;
let half = 1.2 * arm.reach;

function showWords(status) {
  document.body.classList.remove("cut-off");
  part("state-tile").className = `tile ${status.state}`;
  part("state").textContent = status.state;
  part("speed").textContent = `${Math.floor(100 * status.speed)} %`;
  part("speed-bar").style.width = `${100 * status.speed}%`;
  const fault = status.fault && status.fault !== status.reason ? `; now ${status.fault}` : "";
  part("reason").textContent = status.reason + fault;
  part("advice").textContent = status.needs_reset ? "The arm waits for a reset." : "";
  part("smallest").textContent = status.smallest_force ? `The smallest force felt now is about ${status.smallest_force.toFixed(0)} N.` : "";
  [...part("joints").rows].forEach((row, joint) => {
    const [value, lower, upper] = status.residuals?.[joint] ?? [];
    const share = Math.max(-2, Math.min(2, (2 * value - lower - upper) / (upper - lower))) || 0;
    row.querySelector("span").textContent = value?.toFixed(1).replace(/^-(0\.0)$/, "$1") ?? "–";
    row.cells[2].classList.toggle("over", Math.abs(share) >= 1);
    Object.assign(row.querySelector("i").style, { left: `${50 + 25 * Math.min(share, 0)}%`, width: `${25 * Math.abs(share)}%` });
  });
  const touch = status.touch;
  const others = touch?.candidates.filter((joint) => joint !== touch.joint) ?? [];
  part("touch").textContent = !touch
    ? "Nothing has touched the arm in the last seconds."
    : `A ${touch.kind} on link ${touch.joint} (${touch.link})` +
      (others.length ? `, or else on ${others.join(", ")}` : "") +
      (touch.force_in_link ? `, of about ${Math.hypot(...touch.force_in_link).toFixed(0)} N` : "") +
      (touch.age > 0.2 ? `, ${touch.age.toFixed(0)} s ago.` : ".");
  if (JSON.stringify(status.events) !== JSON.stringify(shown?.events)) {
    part("events").replaceChildren();
    for (const { time, kind, text } of status.events) {
      const row = Object.assign(part("events").insertRow(0), { className: kind });
      for (const words of [time?.slice(11, 19), text]) row.insertCell().textContent = words;
    }
  }
}

// An old "normal" must never stay on the screen.
function showCutOff() {
  document.body.classList.add("cut-off");
  part("state-tile").className = "tile fault";
  part("state").textContent = "no data";
  part("speed").textContent = "–";
  part("speed-bar").style.width = 0;
  part("reason").textContent = "feeler does not answer. What is shown below is old.";
  part("advice").textContent = "";
}

function showCell({ q, people, touch }) {
  // One trace throughout: Plotly compiles its shaders again for each that comes or goes.
  const colorscale = ["#b9c4d0", "#6fa3d8", colour("contact"), colour("collision"), colour("ink")].map((own, kind) => [kind / POINT, own]);
  const mesh = partsTrace([], BASE_POSE, { colorscale, cmin: ARM, cmax: POINT, showscale: false, hoverinfo: "skip", intensity: [] });
  const poses = q ? linkPoses(arm, q) : [];
  const touched = arm.link_names.indexOf(touch?.link);
  const addParts = (parts, pose, kind) => {
    const [own, first] = [partsTrace(parts, pose), mesh.x.length];
    for (const key of "xyz") mesh[key] = mesh[key].concat(own[key]);
    for (const key of "ijk") mesh[key] = mesh[key].concat(own[key].map((corner) => corner + first));
    mesh.intensity = mesh.intensity.concat(own.x.map(() => kind));
  };
  addParts(arm.base, BASE_POSE, ARM);
  poses.forEach((pose, place) => addParts(arm.links[place].parts, pose, place !== touched ? ARM : touch.kind === "collision" ? COLLISION : CONTACT));
  if (poses[touched] && touch.point_in_link) {
    const tail = touch.point_in_link.map((x, k) => x - METRES_PER_NEWTON * (touch.force_in_link?.[k] ?? 0));
    const [from, point] = [tail, touch.point_in_link].map((own) => fromFrame(poses[touched], own));
    addCapsule(mesh, POINT, point, point, 0.028);
    addCapsule(mesh, POINT, from, point, 0.009);
  }
  for (const { ends, radii } of people) ends.forEach((own, place) => addCapsule(mesh, PERSON, ...own, 0.8 * radii[place]));
  mesh.x.forEach((x, n) => ([mesh.x[n], mesh.y[n], mesh.z[n]] = fromFrame(arm.upright, [x, mesh.y[n], mesh.z[n]])));
  // The view widens for whoever comes, and closes in again slowly.
  const farthest = [...mesh.x, ...mesh.y].reduce((most, x) => Math.max(most, Math.abs(x)), arm.reach);
  half = Math.min(Math.max(1.1 * farthest, 0.97 * half), 15);
  const scene = part("cell").layout.scene;
  const height = Math.max(1.4, 1.2 * arm.reach);
  for (const axis of "xy") scene[`${axis}axis`].range = [-half, half];
  scene.zaxis.range = [-height, height];
  scene.aspectratio = { x: 1.5, y: 1.5, z: (1.5 * height) / half };
  return Plotly.react(part("cell"), [mesh], part("cell").layout);
}

const pause = () => new Promise((resolve) => setTimeout(resolve, PERIOD));

async function keepAsking() {
  for (; ; await pause()) {
    try {
      const status = await (await fetch("status", { signal: AbortSignal.timeout(PATIENCE) })).json();
      showWords(status);
      shown = status;
    } catch {
      showCutOff();
    }
  }
}

async function keepDrawing() {
  for (let last = null; ; await pause()) {
    if (shown === last || document.hidden) continue;
    // It rests as long as it has worked, which leaves a slow computer time for the words.
    const began = performance.now();
    await showCell((last = shown));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, performance.now() - began)));
  }
}

drawn = drawn.then(() => {
  keepAsking();
  keepDrawing();
});
