// What is in view. The address holds all of it, so that Back, Forward and a copied link work.

const LEAST_SCALE = 0.55, MOST_BLOCKS_DRAWN_AT_ONCE = 250;
const units = JSON.parse($("units").textContent);
const view = {unit: null, steps: [], sources: {}, index: 0, text: null, blocks: [], block: null, zoom: 1, turn: 0};

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const linkTo = place => "#" + new URLSearchParams(Object.entries(place).filter(([, value]) => value !== undefined));

function go(changes) {
  const link = linkTo({...address(), ...changes});
  if (link !== location.hash) history.pushState(null, "", link);
  follow();
}

// Shows what the address names. If another choice is made while this one is being unpacked, that one wins.
async function follow() {
  const wanted = address(), turn = ++view.turn;
  const unit = wanted.function === undefined ? firstNotable() : units.find(unit => [unit.id, unit.symbol].includes(wanted.function));
  $("notice").hidden = Boolean(unit);
  document.querySelector("article").hidden = $("steps").hidden = !unit;
  markCurrent($("functions"), unit?.button, unit !== view.unit);
  if (!unit) {
    $("notice").textContent = `This report has no function named ${wanted.function}. Choose one from the list.`;
    return;
  }
  const {steps, sources} = unit === view.unit ? view : await historyOf(unit);
  const index = steps[wanted.step] ? +wanted.step : unit.failures[0] ?? Math.max(0, steps.findIndex(step => step.diff));
  const since = steps[wanted.since] ? +wanted.since : undefined;
  const text = await (since === undefined ? textOf(unit, steps, index) : textBetween(unit, steps, Math.min(since, index), Math.max(since, index)));
  if (turn !== view.turn) return;
  if (wanted.step !== undefined && !steps[wanted.step]) {
    Object.assign($("notice"), {hidden: false, textContent: `${unit.name} has no step ${wanted.step}.`});
  }
  const isNew = unit !== view.unit;
  Object.assign(view, {unit, steps, sources, index, text, block: null, zoom: isNew ? 1 : view.zoom});
  if (isNew) listSteps();
  history.replaceState(null, "", linkTo({...wanted, function: unit.id, step: index, since}));
  $("since").value = since ?? "";
  $("side").value = ["before", "both"].includes(wanted.side) ? wanted.side : "after";
  showStep();
}

const firstNotable = () => units.find(unit => unit.failures.length) ?? units.slice(1).find(unit => unit.changes) ?? units[1] ?? units[0];

function listFunctions() {
  const order = $("order").value, choose = unit => go({function: unit.id, step: undefined, since: undefined});
  const shown = matchingUnits(units, $("search").value, order);
  fill($("functions"), shown.map(unit => unit.button = functionRow(unit, order, () => choose(unit))), "No function has such a name.");
  markCurrent($("functions"), view.unit?.button, false);
  $("functions").scrollTo(0, 0);
}

const isListed = step => !$("only-changes").checked || !["unchanged", "skipped"].includes(step.state);

function listSteps() {
  view.steps.forEach((step, index) => { step.button = stepRow(step, () => go({step: index})); });
  fill($("steps"), view.steps.filter(isListed).map(step => step.button));
  const choices = view.steps.map((step, index) => (!index || step.diff) && new Option(`${index}: ${step.name}`, index));
  fill($("since"), [new Option("the step before", ""), ...choices.filter(Boolean)]);
}

function neighbour(direction) {
  let index = view.index + direction;
  while (view.steps[index] && !isListed(view.steps[index])) index += direction;
  return view.steps[index] ? index : undefined;
}

function move(direction) {
  if (neighbour(direction) !== undefined) go({step: view.index = neighbour(direction)});
}

function showStep() {
  const step = view.steps[view.index];
  markCurrent($("steps"), step.button);
  $("previous").disabled = neighbour(-1) === undefined;
  $("next").disabled = neighbour(1) === undefined;
  $("title").textContent = `${step.name} · ${view.unit.name}`;
  $("title").title = view.unit.signature;
  $("outcome").textContent = outcome(step);
  showCode([]);
  showGraph();
  showRemarks(step, view.sources);
  showAnalyses(step);
}

function outcome({state, plugin, seconds, reason, is_shared: isShared}) {
  if (state === "input") return view.unit.reached ? "before any pass" : "the run failed before it came to this function";
  if (state === "cache") return "module analyses are computed before a stage of function passes, and dropped after it";
  if (state === "failed") return `from ${plugin} · failed`;
  return `from ${plugin} · ` + (reason ? `${state}: ${reason}` : `${state} · ${duration(seconds)}${isShared ? " for all functions" : ""}`);
}

// Shows the IR with some lines marked, and the source with the line that they come from.
function showCode(marked, place = marked.map(index => placeOf(view.text, index)).find(Boolean)) {
  const {state, reason} = view.steps[view.index];
  showDiff(view.text, state === "failed" && reason, new Set(marked), chooseLine);
  showSource(view.text, view.sources, place, chooseSourceLine);
}

// The IR stays where it is, since the reader is pointing at it.
function chooseLine(index) {
  const place = placeOf(view.text, index);
  if (!place) return;
  for (const row of $("diff").querySelectorAll(".lines > div")) row.classList.toggle("target", comesFrom(row.index, place));
  showSource(view.text, view.sources, place, chooseSourceLine);
}

const comesFrom = (index, place) => String(placeOf(view.text, index)) === String(place);

function chooseSourceLine(place) {
  const {scrollTop} = $("source");
  showCode([...view.text.lines.keys()].filter(index => comesFrom(index, place)), place);
  if (!$("source").querySelector(".fold")) $("source").scrollTop = scrollTop;
}

function chooseBlock(block) {
  view.block?.group.classList.remove("target");
  (view.block = block).group.classList.add("target");
  showCode(block.lines);
}

function showGraph(whateverItsSize = false) {
  const graph = graphOf(view.unit === units[0] ? [] : view.text.lines, $("side").value), count = graph.blocks.length;
  view.blocks = [];
  if (count > MOST_BLOCKS_DRAWN_AT_ONCE && count <= MOST_BLOCKS && !whateverItsSize) {
    const draw = Object.assign(button("", () => showGraph(true), `Draw its ${count} blocks`), {tabIndex: 0});
    fill($("graph"), [html("p", "empty", draw)]);
    return;
  }
  const drawn = view.unit === units[0] ? "Choose a function to see its graph." : drawGraph(graph, chooseBlock);
  fill($("graph"), typeof drawn === "string" ? [] : [drawn], drawn);
  if (typeof drawn === "string") return;
  view.blocks = graph.blocks;
  zoom(1);
  centre(graph.blocks.find(block => block.change) ?? graph.blocks[0]);
}

function centre(block) {
  const pane = $("graph"), outer = pane.getBoundingClientRect(), inner = block.group.getBoundingClientRect();
  pane.scrollBy((inner.left + inner.right - outer.left - outer.right) / 2, (inner.top + inner.bottom - outer.top - outer.bottom) / 2);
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

$("search").oninput = $("order").onchange = listFunctions;
$("search").onkeydown = event => {
  const first = $("functions").querySelector("button");
  if (event.key === "ArrowDown") first?.focus();
  if (["Enter", "ArrowDown"].includes(event.key)) first?.click();
};
$("functions").onkeydown = $("steps").onkeydown = moveWithin;
$("graph").onkeydown = event => {
  const block = view.blocks[view.blocks.indexOf(view.block) + {ArrowUp: -1, ArrowDown: 1}[event.key]];
  if (!block) return;
  event.preventDefault();
  chooseBlock(block);
  centre(block);
};
$("only-changes").onchange = () => { listSteps(); follow(); };
$("unfold").onchange = () => showCode(view.block?.lines ?? []);
$("side").onchange = () => go({side: $("side").value === "after" ? undefined : $("side").value});
$("since").onchange = () => go({since: $("since").value || undefined});
$("previous").onclick = () => move(-1);
$("next").onclick = () => move(1);
$("zoom-in").onclick = () => zoom(1.4);
$("zoom-out").onclick = () => zoom(1 / 1.4);
$("show-totals").onclick = () => $("totals").showModal();
onpopstate = follow;
onkeydown = event => {
  const direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
  if (!direction || event.altKey || event.metaKey || event.target.matches("#search, select")) return;
  event.preventDefault();
  move(direction);
};

const failed = units.find(unit => unit.failures.length);
if (failed) Object.assign($("to-failure"), {hidden: false, href: linkTo({function: failed.id, step: failed.failures[0]})});
listFunctions();
follow();
