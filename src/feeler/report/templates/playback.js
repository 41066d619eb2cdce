// Replays what `playback.playback_data` describes.
const scene = readData("scene");
const [view, chosen, slider, playButton, readout] = ["playback", "strategy", "time", "play", "readout"].map((id) => document.getElementById(id));
for (const person of scene.people) Object.assign(person, { ends: unpack(person.ends, Int16Array), lost: unpack(person.lost, Uint8Array) });

const [ARM, TRACKED, LOST, LIMITING] = [0, 1, 2, 3];
const SIDES = 10;
const RINGS = [-90, -60, -30, 0, 0, 30, 60, 90].map((degrees) => (degrees * Math.PI) / 180);
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (v) => (Math.hypot(...v) > 1e-6 ? v.map((x) => x / Math.hypot(...v)) : [0, 0, 1]);

function addCapsule(trace, kind, start, end, radius) {
  const w = unit(end.map((x, k) => x - start[k]));
  const u = unit(cross(w, Math.abs(w[0]) < 0.7 ? [1, 0, 0] : [0, 1, 0]));
  const v = cross(w, u);
  RINGS.forEach((latitude, ring) => {
    const [first, centre] = [trace.x.length, ring < RINGS.length / 2 ? start : end];
    for (let side = 0; side < SIDES; side++) {
      const [cosine, sine] = [Math.cos, Math.sin].map((wave) => Math.cos(latitude) * wave((2 * Math.PI * side) / SIDES));
      [trace.x, trace.y, trace.z].forEach((values, k) => values.push(centre[k] + radius * (cosine * u[k] + sine * v[k] + Math.sin(latitude) * w[k])));
      trace.intensity.push(kind);
      if (!ring) continue;
      const [here, beside] = [first + side, first + ((side + 1) % SIDES)];
      trace.i.push(here - SIDES, here - SIDES);
      trace.j.push(beside - SIDES, beside);
      trace.k.push(beside, here);
    }
  });
}

function causeOf(who, area, part, permitted, speed) {
  const limit = `${permitted.toFixed(2)} m/s`;
  if (speed < permitted - 0.002) return "regaining speed";
  if (who < 0) return `${area < 0 ? "the stopping table" : `the fixed limit of the ${scene.unsided[area]}`} permits ${limit}`;
  const body = `${scene.people[who].name}'s ${scene.areas[area]}`;
  return part < 0 ? `${body} is in the scanner's field, which permits ${limit}` : `${body} permits ${scene.capsules[part].name} ${limit}`;
}

function show() {
  const run = scene.runs[chosen.value];
  slider.max = run.q.length - 1;
  const frame = Number(slider.value);
  const step = run.steps[frame];
  const violates = run.speed[frame] > run.permitted[frame];
  const [who, area, part] = ["person", "area", "part"].map((key) => (run.binds[frame] || violates ? run[key][frame] : -1));
  // One trace throughout: Plotly compiles its shaders again for each that comes or goes.
  const colorscale = ["#b9c4d0", "#6fa3d8", colour("contact"), colour("collision")].map((own, kind) => [kind / LIMITING, own]);
  const mesh = partsTrace(scene.arm.base, BASE_POSE, { colorscale, cmin: ARM, cmax: LIMITING, showscale: false, hoverinfo: "skip" });
  mesh.intensity = mesh.x.map(() => ARM);
  const poses = linkPoses(scene.arm, run.q[frame]);
  scene.capsules.forEach(({ link, ends, radius }, place) =>
    addCapsule(mesh, place === part ? LIMITING : ARM, ...ends.map((end) => fromFrame(poses[link], end)), radius),
  );
  scene.people.forEach((person, number) => {
    const first = Math.min(Math.round(step / person.stride) * scene.areas.length, person.lost.length - scene.areas.length);
    person.radii.forEach((radius, place) => {
      const ends = Array.from(person.ends.subarray(6 * (first + place), 6 * (first + place + 1)), (x) => x * person.unit);
      const limits = number === who && place === area;
      // Areas overlap, so the marked one is drawn a little larger.
      addCapsule(mesh, limits ? LIMITING : person.lost[first + place] ? LOST : TRACKED, ends.slice(0, 3), ends.slice(3), radius + 0.004 * limits);
    });
  });
  const least = frame === run.nearest ? " (the least of this cycle)" : "";
  const cause = run.binds[frame] || violates ? `; ${causeOf(who, area, part, run.permitted[frame], run.speed[frame])}` : "";
  readout.textContent = `${(step * scene.step).toFixed(2)} s: ${run.speed[frame].toFixed(2)} m/s, nearest ${run.distance[frame].toFixed(2)} m${least}${cause}`;
  return Plotly.react(view, [mesh], view.layout);
}

let playing = null;

function setPlaying(on) {
  playing = on ? { since: performance.now(), from: Number(slider.value) } : null;
  playButton.textContent = on ? "Pause" : "Play";
  if (on) advance(playing);
}

// Keeps to real time, by leaving out the frames that a slow machine has no time for.
async function advance(own) {
  while (playing === own) {
    const frame = own.from + Math.floor((performance.now() - own.since) / (1000 * scene.step * scene.runs[chosen.value].stride));
    if (frame !== Number(slider.value)) {
      slider.value = frame;
      await (drawn = drawn.then(show));
    }
    if (frame >= Number(slider.max)) setPlaying(false);
    await new Promise(requestAnimationFrame);
  }
}

playButton.onclick = () => {
  if (!playing && slider.value === slider.max) slider.value = 0;
  setPlaying(!playing);
};
slider.oninput = chosen.onchange = () => {
  setPlaying(false);
  drawn = drawn.then(show);
};
document.getElementById("least").onclick = () => {
  slider.value = scene.runs[chosen.value].nearest;
  slider.oninput();
};

drawn = drawn.then(() => {
  const sizes = scene.bounds.map(([low, high]) => high - low);
  const [x, y, z] = sizes.map((size) => (2.6 * size) / Math.hypot(...sizes));
  Object.assign(view.layout.scene, { aspectmode: "manual", aspectratio: { x, y, z }, uirevision: 1 });
  // Seen from the side of the scene's length.
  view.layout.scene.camera = { eye: x > y ? { x: 0.6, y: 1.6, z: 0.8 } : { x: -1.6, y: -0.6, z: 0.8 } };
  scene.bounds.forEach((range, k) => Object.assign(view.layout.scene[`${"xyz"[k]}axis`], { range, autorange: false }));
  slider.max = scene.runs[chosen.value].q.length - 1;
  slider.value = scene.runs[chosen.value].nearest;
  return show();
});
