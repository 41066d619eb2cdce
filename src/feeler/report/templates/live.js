// Shows what `live.live_status` describes.
const part = (id) => document.getElementById(id);
const [PERIOD, PATIENCE] = [100, 2000]; // [ms]
let shown = null;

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

async function keepAsking() {
  for (;;) {
    try {
      const status = await (await fetch("status", { signal: AbortSignal.timeout(PATIENCE) })).json();
      showWords(status);
      drawCell((shown = status));
    } catch {
      showCutOff();
    }
    await new Promise((resolve) => setTimeout(resolve, PERIOD));
  }
}

keepAsking();
