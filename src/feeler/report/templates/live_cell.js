// Draws the cell as capsules, from back to front. It needs no WebGL, which a panel PC may lack, and which in
// software would take the processor from the station.
const arm = readData("arm");
const canvas = document.getElementById("cell");
const [ARM_COLOUR, PERSON_COLOUR] = ["#a9b6c4", "#5f97d1"];
const [GRID, METRES_PER_NEWTON] = [0.5, 0.006];
const view = { turn: 0.3, tilt: 0.4, half: 1.5 * arm.reach, floor: 0, capsules: [] };

function capsulesOf({ q, people, touch }) {
  const poses = q ? linkPoses(arm, q) : [];
  const touched = arm.link_names.indexOf(touch?.link);
  const own = arm.capsules.filter(({ link }) => link < poses.length).map(({ link, ends, radius }) => ({
    ends: ends.map((end) => fromFrame(poses[link], end)),
    radius,
    colour: touch && link === touched ? colour(touch.kind) : ARM_COLOUR,
  }));
  // The radii hold all the flesh, which would look stout.
  for (const { ends, radii } of people) ends.forEach((pair, n) => own.push({ ends: pair, radius: 0.75 * radii[n], colour: PERSON_COLOUR }));
  if (poses[touched] && touch.point_in_link) {
    const tail = touch.point_in_link.map((x, k) => x - METRES_PER_NEWTON * (touch.force_in_link?.[k] ?? 0));
    const [from, point] = [tail, touch.point_in_link].map((place) => fromFrame(poses[touched], place));
    own.push(...[[from, 0.009], [point, 0.028]].map(([end, radius]) => ({ ends: [end, point], radius, colour: colour("ink"), isMark: true })));
  }
  return own.map((capsule) => ({ ...capsule, ends: capsule.ends.map((end) => fromFrame(arm.upright, end)) }));
}

function drawCell(status) {
  view.capsules = capsulesOf(status);
  const points = view.capsules.flatMap(({ ends }) => ends);
  // The view widens for whoever comes, and closes in again slowly.
  const farthest = Math.max(...points.map(([x, y]) => Math.hypot(x, y) + 0.4));
  view.half = Math.min(Math.max(farthest, 0.97 * view.half, 1.5 * arm.reach), 15);
  const lowest = Math.min(...view.capsules.flatMap(({ ends, radius }) => ends.map((end) => end[2] - radius)), 0);
  if (status.people.length) view.floor = Math.min(lowest, view.floor + 0.002);
  paint();
}

function paint() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width, height].map((size) => size * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const scale = Math.min(width / 2, height / 1.5) / view.half;
  const [cosTurn, sinTurn, cosTilt, sinTilt] = [view.turn, view.tilt].flatMap((angle) => [Math.cos(angle), Math.sin(angle)]);
  // Gives the place on the screen, and then the depth.
  const project = ([x, y, z]) => {
    const away = y * cosTurn + x * sinTurn;
    return [width / 2 + scale * (x * cosTurn - y * sinTurn), height / 2 - scale * (z * cosTilt + away * sinTilt), away * cosTilt - z * sinTilt];
  };
  const stroke = (ends, size, style, shift = 0) => {
    Object.assign(pen, { lineWidth: size, strokeStyle: style, lineCap: "round" });
    pen.beginPath();
    ends.map(project).forEach(([x, y], n) => pen.lineTo(x - shift + 0.01 * n, y - shift));
    pen.stroke();
  };
  const edge = GRID * Math.ceil(view.half / GRID);
  for (let at = -edge; at <= edge; at += GRID) {
    stroke([[at, -edge, view.floor], [at, edge, view.floor]], 1, colour("rule"));
    stroke([[-edge, at, view.floor], [edge, at, view.floor]], 1, colour("rule"));
  }
  for (const { ends, radius } of view.capsules) stroke(ends.map(([x, y]) => [x, y, view.floor]), 1.2 * radius * scale, "#e3e8ee");
  stroke([[0, 0, view.floor], [0, 0, 0]], 2, colour("measured"));
  pen.fillStyle = colour("muted");
  [..."xy"].forEach((name, k) => pen.fillText(`+${name}`, ...project([0.8 * view.half * (1 - k), 0.8 * view.half * k, view.floor]).slice(0, 2)));
  const depth = ({ ends, isMark }) => (isMark ? -Infinity : project(ends[0])[2] + project(ends[1])[2]);
  for (const { ends, radius, colour: own } of [...view.capsules].sort((a, b) => depth(b) - depth(a) || 0)) {
    const size = 2 * radius * scale;
    stroke(ends, size + 1.5, "#1c273340");
    stroke(ends, size, own);
    for (const share of [0.7, 0.4]) stroke(ends, share * size, "#ffffff24", 0.25 * (1 - share) * size);
  }
}

canvas.onpointermove = ({ buttons, movementX, movementY }) => {
  if (!buttons) return;
  view.turn += 0.01 * movementX;
  view.tilt = Math.max(0, Math.min(Math.PI / 2, view.tilt + 0.01 * movementY));
  paint();
};
