// Choosing a function and a pass, and showing them. Text from the IR only ever becomes text nodes.

const KINDS = {"+": "added", "-": "removed", " ": ""};
const CONTEXT = 4, LEAST_FOLDED = 8, MOST_ROWS = 3000, LEAST_SCALE = 0.55;
const $ = id => document.getElementById(id);
const units = JSON.parse($("units").textContent);
const view = {unit: null, steps: [], index: 0, zoom: 1};

function html(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function fill(parent, children, otherwise) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
  if (!children.length) parent.append(html("p", "empty", otherwise));
}

function table(rows) {
  const made = html("table", "");
  for (const cells of rows) made.append(html("tr", "", ...cells));
  return rows.length ? [made] : [];
}

function row(className, name, notes, onclick) {
  const button = html("button", `row ${className}`, html("span", "name", name), html("span", "note", ...notes));
  return Object.assign(button, {title: name, onclick});
}

function markCurrent(list, button) {
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button?.setAttribute("aria-current", "true");
  button?.scrollIntoView({block: "nearest"});
}

const duration = seconds => seconds >= 1 ? `${seconds.toFixed(2)} s` : `${(seconds * 1000).toFixed(2)} ms`;
const sideOf = (lines, other) => lines.filter(line => line[0] !== other).map(line => " " + line.slice(1));

// The steps of a function, after one for the input. Each gets the `lines` to show, behind their marks.
async function unpack(unit) {
  const bytes = Uint8Array.from(atob(unit.history), character => character.charCodeAt(0));
  const history = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const steps = [{name: "input", state: "input", remarks: [], uses: []}, ...history.steps];
  for (const step of steps) if (step.diff) step.lines = step.diff.split("\n");
  const last = steps.findLast(step => step.diff);
  let plain = last ? sideOf(last.lines, "-") : history.text.split("\n").map(line => " " + line);
  for (const step of [...steps].reverse()) {
    if (step.diff) plain = sideOf(step.lines, "+");
    else step.lines = plain;
  }
  return steps;
}

function listFunctions() {
  const wanted = $("search").value.trim().toLowerCase(), key = $("order").value;
  const shown = units.filter(unit => unit.name.toLowerCase().includes(wanted));
  if (key) shown.sort((a, b) => b[key] - a[key]);
  fill($("functions"), shown.map(unit => {
    const note = key === "seconds" ? duration(unit.seconds) : `${unit.changes} change${unit.changes === 1 ? "" : "s"}`;
    const state = unit.failed ? "failed" : unit.changes ? "" : "unchanged";
    return unit.button = row(state, unit.name, [note], () => chooseUnit(unit));
  }), "No function has such a name.");
  markCurrent($("functions"), view.unit?.button);
}

async function chooseUnit(unit, index) {
  view.unit = unit;
  markCurrent($("functions"), unit.button);
  const steps = await unpack(unit);
  if (view.unit !== unit) return;
  Object.assign(view, {steps, zoom: 1});
  listSteps();
  const notable = steps.find(step => step.state === "failed") ?? steps.find(step => step.diff) ?? steps[0];
  chooseStep(steps[index] ? index : steps.indexOf(notable));
}

const isListed = step => !$("only-changes").checked || !["unchanged", "skipped"].includes(step.state);

function listSteps() {
  view.steps.forEach((step, index) => {
    const count = mark => step.lines.filter(line => line[0] === mark).length;
    const notes = step.diff ? [html("span", "plus", `+${count("+")}`), " ", html("span", "minus", `−${count("-")}`)]
      : {skipped: ["skipped"], failed: ["failed"], unchanged: ["no change"]}[step.state] ?? [];
    step.button = row(step.state, step.name, notes, () => chooseStep(index));
  });
  fill($("steps"), view.steps.filter(isListed).map(step => step.button));
}

function neighbour(direction) {
  let index = view.index + direction;
  while (view.steps[index] && !isListed(view.steps[index])) index += direction;
  return index;
}

function chooseStep(index) {
  const step = view.steps[index];
  if (!step) return;
  view.index = index;
  markCurrent($("steps"), step.button);
  $("previous").disabled = !view.steps[neighbour(-1)];
  $("next").disabled = !view.steps[neighbour(1)];
  $("title").textContent = `${step.name} · ${view.unit.name}`;
  $("outcome").textContent = outcome(step);
  showDiff();
  showGraph();
  showRemarks(step);
  showAnalyses(step);
  history.replaceState(null, "", "#" + new URLSearchParams({function: view.unit.name, step: index}));
}

function outcome({state, plugin, seconds, reason}) {
  if (state === "input") return "before any pass";
  if (state === "cache") return "module analyses are computed before a stage of function passes, and dropped after it";
  if (state === "failed") return `from ${plugin} · failed`;
  return `from ${plugin} · ` + (reason ? `${state}: ${reason}` : `${state} · ${duration(seconds)}`);
}

// Shows the diff, with long stretches of unchanged lines folded. If `target` is given, it starts near that line.
function showDiff(target) {
  const {lines, diff, state, reason} = view.steps[view.index];
  const wanted = lines.map(() => !diff || $("unfold").checked);
  lines.forEach((line, index) => {
    if (line[0] !== " " || index === target) wanted.fill(true, Math.max(0, index - CONTEXT), index + CONTEXT + 1);
  });
  const box = html("div", "lines");
  box.append(rowsOf(lines, wanted, 0, lines.length, target));
  fill($("diff"), state === "failed" ? [html("pre", "failure", reason), box] : [box]);
  $("diff").scrollTo(0, 0);
  box.querySelector(".target")?.scrollIntoView({block: "start", inline: "start"});
}

function rowsOf(lines, wanted, start, end, target) {
  const rows = document.createDocumentFragment();
  let index = start, room = MOST_ROWS;
  const fold = (to, word, wantedWithin) => {
    const from = index, button = html("button", "fold", `⋯ ${to - from} ${word} lines`);
    button.onclick = () => button.replaceWith(rowsOf(lines, wantedWithin ?? lines.map(() => true), from, to));
    rows.append(button);
    index = to;
  };
  if (target > MOST_ROWS / 2) fold(target, "earlier", wanted);
  while (index < end) {
    let next = index;
    while (next < end && !wanted[next]) next++;
    if (room-- <= 0) fold(end, "more", wanted);
    else if (next - index >= LEAST_FOLDED) fold(next, "unchanged");
    else rows.append(html("div", KINDS[lines[index][0]] + (index === target ? " target" : ""), lines[index++]));
  }
  return rows;
}

function showGraph() {
  const drawn = view.unit === units[0] ? "Choose a function to see its graph."
    : drawGraph(view.steps[view.index].lines, $("side").value === "after" ? "+" : "-", showDiff);
  fill($("graph"), typeof drawn === "string" ? [] : [drawn], drawn);
  zoom(1);
  const focus = $("graph").querySelector("g.added, g.removed, g.edited") ?? $("graph").querySelector("g");
  focus?.scrollIntoView({block: "center", inline: "center"});
}

// At first the graph is made to fit, as far as its text stays legible.
function zoom(factor) {
  const pane = $("graph"), drawing = pane.querySelector("svg");
  if (!drawing) return;
  view.zoom = Math.min(4, Math.max(0.02, view.zoom * factor));
  const {width, height} = drawing.viewBox.baseVal;
  const fitting = Math.min(1, (pane.offsetWidth - 4) / width, (pane.offsetHeight - 4) / height);
  const scale = Math.max(LEAST_SCALE, fitting) * view.zoom;
  const x = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth;
  const y = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
  Object.assign(drawing.style, {width: `${width * scale}px`, height: `${height * scale}px`});
  pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
}

function showRemarks({remarks}) {
  const rows = remarks.slice(0, MOST_ROWS).map(({kind, text, at, location}) => [
    html("td", kind, kind), html("td", "", location ? `${location}: ${text}` : text, html("code", "", at)),
  ]);
  if (remarks.length > MOST_ROWS) {
    rows.push([html("td", ""), html("td", "", `and ${remarks.length - MOST_ROWS} more, which -pass-remarks prints`)]);
  }
  fill($("remarks"), table(rows), "None.");
}

function showAnalyses({uses}) {
  const why = {computed: "no result was in the cache", reused: "nothing that it reads had changed", kept: "the pass vouched for it"};
  fill($("analyses"), table(uses.map(({kind, analysis, reason, count, seconds}) => [
    html("td", kind, kind),
    html("td", "", count > 1 ? `${analysis} ×${count}` : analysis),
    html("td", "", reason || why[kind]),
    html("td", "number", kind === "computed" ? duration(seconds) : ""),
  ])), "None was used or dropped.");
}

function followLink() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const unit = units.find(unit => unit.name === wanted.get("function")) ?? units.find(unit => unit.failed)
    ?? units.slice(1).find(unit => unit.changes) ?? units[1] ?? units[0];
  chooseUnit(unit, parseInt(wanted.get("step")));
}

$("search").oninput = $("order").onchange = listFunctions;
$("search").onkeydown = event => { if (event.key === "Enter") $("functions").querySelector("button")?.click(); };
$("only-changes").onchange = () => { listSteps(); chooseStep(view.index); };
$("unfold").onchange = () => showDiff();
$("side").onchange = showGraph;
$("previous").onclick = () => chooseStep(neighbour(-1));
$("next").onclick = () => chooseStep(neighbour(1));
$("zoom-in").onclick = () => zoom(1.4);
$("zoom-out").onclick = () => zoom(1 / 1.4);
$("show-totals").onclick = () => $("totals").showModal();
onhashchange = followLink;
onkeydown = event => {
  const direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
  if (!direction || event.altKey || event.metaKey || event.target.matches("#search, select")) return;
  event.preventDefault();
  chooseStep(neighbour(direction));
};
listFunctions();
followLink();
