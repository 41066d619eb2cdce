// Poses and draws what `arm_drawing.arm_data` describes. A pose is three rows of a 4 × 4 transform.
const BASE_POSE = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]];

// `weight` is 1 for a point and 0 for a direction.
const fromFrame = (pose, [x, y, z], weight = 1) => pose.map((row) => row[0] * x + row[1] * y + row[2] * z + row[3] * weight);

function linkPoses(arm, q) {
  const product = (a, b) => a.map((row) => b[0].map((_, k) => row[0] * b[0][k] + row[1] * b[1][k] + row[2] * b[2][k] + (k === 3 ? row[3] : 0)));
  const poses = [];
  for (const { parent, coupling: [joint, multiplier, offset], frame, axis, turns } of arm.links) {
    const position = multiplier * q[joint] + offset;
    const [sine, cosine] = turns ? [Math.sin(position), Math.cos(position)] : [0, 1];
    const [x, y, z] = axis;
    const motion = [[0, -z, y], [z, 0, -x], [-y, x, 0]].map((row, i) => [
      ...row.map((skew, k) => cosine * (i === k) + sine * skew + (1 - cosine) * axis[i] * axis[k]),
      turns ? 0 : position * axis[i],
    ]);
    poses.push(product(product(poses[parent] ?? BASE_POSE, frame), motion));
  }
  return poses;
}

function partsTrace(parts, pose, look) {
  const trace = { x: [], y: [], z: [], i: [], j: [], k: [] };
  for (const part of parts) {
    part.unpacked ??= [[part.vertices, Int16Array], [part.faces, Uint16Array]].map(([text, Type]) => unpack(text, Type));
    const [vertices, faces] = part.unpacked;
    faces.forEach((corner, n) => trace["ijk"[n % 3]].push(corner + trace.x.length));
    for (let n = 0; n < vertices.length; n += 3) {
      const local = [0, 1, 2].map((axis) => part.step * vertices[n + axis]);
      fromFrame(pose, local).forEach((value, axis) => trace["xyz"[axis]].push(value));
    }
  }
  // Plotly's own epsilons suit larger triangles than an arm's, and would leave these unshaded.
  const lighting = { ambient: 0.7, diffuse: 0.4, specular: 0.1, fresnel: 0, facenormalsepsilon: 0, vertexnormalsepsilon: 0 };
  const lightposition = { x: 0, y: 1e4, z: 1e4 };
  return { type: "mesh3d", ...trace, color: "#b9c4d0", lighting, lightposition, hoverinfo: "text", ...look };
}

// Returns a trace for each link, then the base's. `lookOf(place)` may give a link other Plotly settings.
function armTraces(arm, q, lookOf = () => ({})) {
  const poses = linkPoses(arm, q);
  return [
    ...arm.links.map(({ name, parts }, place) => partsTrace(parts, poses[place], { text: name, ...lookOf(place) })),
    partsTrace(arm.base, BASE_POSE, { text: "base", color: colour("fault") }),
  ];
}

// Makes the scene a cube around the traces, so that a flat pose is framed like any other.
function fitScene(scene, traces) {
  const spans = [..."xyz"].map((axis) => {
    const values = traces.flatMap((trace) => trace[axis]).filter((value) => value !== null);
    return [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  });
  const half = 0.53 * Math.max(...spans.map(([low, high]) => high - low));
  spans.forEach(([low, high], k) => (scene[`${"xyz"[k]}axis`].range = [-half, half].map((edge) => edge + (low + high) / 2)));
  scene.aspectmode = "cube";
}
