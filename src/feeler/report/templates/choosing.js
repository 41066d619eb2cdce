// Lets the reader choose a log or an event: in a table, in the timeline, or by keyboard.
const ROWS = "tbody[data-log] tr:not(.log)";
const NEAR = 6; // [px] A click so far from an event still chooses it.
const eventRows = [...document.querySelectorAll(`#events ${ROWS}`)];
const details = document.getElementById("details");
const logList = document.getElementById("log");
let described = null; // The row of the event that the details tell of.

const logOf = (row) => Number(row.parentElement.dataset.log);
const nameOf = (row) => row.cells[0].textContent + (logs.length > 1 ? ` of ${logList.options[logOf(row)].text}` : "");
const eventRowsOf = (place) => eventRows.filter((row) => logOf(row) === place);

// Returns the row of the events' table that tells of the same event as a row of any table.
function eventRowOf(row) {
  const number = row.closest("#events, #places") ? row.cells[0].textContent : row.dataset.event;
  return eventRowsOf(logOf(row)).find((own) => own.cells[0].textContent === number);
}

function markOf(row) {
  const kind = row.closest("table").dataset.marks;
  const rows = [...row.parentElement.querySelectorAll("tr:not(.log)")];
  return kind ? logs[logOf(row)][kind][rows.indexOf(row)] : JSON.parse(row.dataset.span ?? "null");
}

function factsOf(joint, [, , , detected, escalated, candidates, direction, torques, place, inTask]) {
  const others = candidates.filter((own) => own !== joint).map((own) => `${own} ${links[own - 1]}`);
  const delays = [detected === null ? "none" : `after ${detected} ms`, ...(escalated === null ? [] : [`a hit after ${escalated} ms`])];
  const facts = {
    "other candidates": others.join(", ") || "none",
    alarm: delays.join("; "),
    direction: direction > 0 ? "positive" : "negative",
    ...(inTask ? { "in task": inTask } : {}),
    "joint torques at the peak [N·m]": torques.join(", ").replaceAll("-", "−"),
    ...placeFacts(place),
  };
  return Object.entries(facts).map(([name, value]) => {
    const fact = document.createElement("div");
    fact.appendChild(document.createElement("dt")).textContent = name;
    fact.appendChild(document.createElement("dd")).textContent = value;
    return fact;
  });
}

// Shows the details and the arm of an event, or that the log in the timeline has none.
function describe(row) {
  if (!details || row === described) return;
  described = row;
  const mark = row && markOf(row);
  const joint = row && Number(row.cells[4].textContent);
  details.querySelector("h3").textContent = row
    ? `Event ${nameOf(row)}: ${mark[2]} on link ${joint}, ${links[joint - 1]}`
    : "The log in the plots has no listed event.";
  document.getElementById("chosen").replaceChildren(...(row ? factsOf(joint, mark) : []));
  drawArm(mark);
}

// Scrolls the row's own table, and not the page, if the row is out of sight.
function reveal(row) {
  const box = row.closest(".scroll");
  const below = row.offsetTop - box.scrollTop;
  if (below < row.closest("table").tHead.offsetHeight || below + row.offsetHeight > box.clientHeight) {
    box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
}

// Makes a row the one at which the Tab key enters its table.
function offer(row) {
  row.closest("table").querySelector("[tabindex]")?.removeAttribute("tabindex");
  row.tabIndex = 0;
}

function markChosen(rows) {
  for (const old of document.querySelectorAll("tr[aria-current]")) old.removeAttribute("aria-current");
  for (const row of rows.filter(Boolean)) {
    row.setAttribute("aria-current", "true");
    if (!row.closest("table").contains(document.activeElement)) offer(row);
    reveal(row);
  }
}

// Puts a log in the timeline. The details follow, so that they never stand beside another log's curves.
function turnTo(place, { row, eventRow, range } = {}) {
  const told = eventRow ?? (described && logOf(described) === place ? described : eventRowsOf(place)[0]);
  markChosen([row, eventRow, document.querySelector(`#logs tbody[data-log="${place}"] tr`)]);
  describe(told);
  if (told) reveal(told);
  logList.selectedIndex = place;
  return show({ place, range: range ?? logs[place].range, event: told && markOf(told) });
}

function choose(row) {
  const [place, eventRow] = [logOf(row), eventRowOf(row)];
  const mark = markOf(row) ?? (eventRow && markOf(eventRow));
  turnTo(place, { row, eventRow, range: mark && rangeAround(logs[place], mark) });
}

// Goes to the event after the chosen one, or else to the first one in view or beyond.
function step(way) {
  if (!eventRows.length) return;
  const chosen = eventRows.findIndex((row) => row.hasAttribute("aria-current"));
  const passed = logs.slice(0, view.place).flatMap((log) => log.events).length;
  const ahead = passed + logs[view.place].events.filter(([start]) => start < view.range[0]).length;
  choose(eventRows.at((chosen >= 0 ? chosen + way : ahead + Math.min(way, 0)) % eventRows.length));
}

// Chooses the event at a place in the window, and leaves the zoom as it is.
function chooseAt(x) {
  const { left, width } = timeline.querySelector(".nsewdrag").getBoundingClientRect();
  const pixel = (view.range[1] - view.range[0]) / width;
  const t = view.range[0] + (x - left) * pixel;
  const distances = logs[view.place].events.map(([start, end]) => Math.max(start - t, t - end, 0) / pixel);
  const least = Math.min(...distances);
  if (least > NEAR) return;
  turnTo(view.place, { eventRow: eventRowsOf(view.place)[distances.indexOf(least)], range: view.range });
  if (getComputedStyle(details.parentElement).position === "sticky") details.scrollIntoView({ block: "nearest" });
}

function onKeys(element, actions) {
  element.addEventListener("keydown", (press) => {
    if (!(press.key in actions) || press.altKey || press.ctrlKey || press.metaKey) return;
    press.preventDefault();
    actions[press.key](press.target);
  });
}

for (const table of document.querySelectorAll(".zooms")) {
  const rows = [...table.querySelectorAll(ROWS)];
  const move = (row) => {
    if (!row) return;
    offer(row);
    row.focus({ preventScroll: true });
    choose(row);
    (table.id === "events" ? details : row).scrollIntoView({ block: "nearest" });
  };
  const open = (row) => {
    move(row);
    if (row && table.id !== "events") document.getElementById("residuals").scrollIntoView();
  };
  if (rows.length) offer(rows[0]);
  table.addEventListener("click", ({ target }) => open(target.closest(ROWS)));
  onKeys(table, {
    ArrowDown: (row) => move(rows[rows.indexOf(row) + 1]),
    ArrowUp: (row) => move(rows[rows.indexOf(row) - 1]),
    Home: () => move(rows[0]),
    End: () => move(rows.at(-1)),
    Enter: open,
    " ": open,
  });
}
onKeys(timeline.parentElement, {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  Escape: () => turnTo(view.place),
});
timeline.addEventListener("click", ({ target, clientX, detail: clickCount }) => {
  timeline.parentElement.focus({ preventScroll: true });
  if (!target.matches(".nsewdrag")) return;
  // Plotly misses a double click if the first click makes it draw.
  if (clickCount > 1) turnTo(view.place);
  else chooseAt(clientX);
});
logList.addEventListener("change", ({ target }) => turnTo(target.selectedIndex));
document.getElementById("whole").addEventListener("click", () => turnTo(view.place));
document.getElementById("previous")?.addEventListener("click", () => step(-1));
document.getElementById("next")?.addEventListener("click", () => step(1));

turnTo(0).then(() =>
  timeline.on("plotly_relayout", (change) => {
    const axis = "xaxis2.range[0]" in change ? "xaxis2" : "xaxis";
    if (`${axis}.range[0]` in change || `${axis}.range[1]` in change) {
      show({ range: timeline.layout[axis].range.map((t) => t + logs[view.place].origin) });
    } else if (Object.keys(change).some((key) => key.startsWith("xaxis"))) {
      turnTo(view.place);
    }
  }),
);
