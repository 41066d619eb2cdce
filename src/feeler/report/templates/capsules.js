// Adds capsules to a mesh whose `intensity` picks each one's colour.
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
