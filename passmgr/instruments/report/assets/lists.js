// The lists of functions and of passes. Each is one stop for the Tab key, and the arrow keys move within it.

function row(className, title, onclick, ...cells) {
  return Object.assign(button(`row ${className}`, onclick, ...cells), {title});
}

function markCurrent(list, current, reveal = true) {
  const hadFocus = list.contains(document.activeElement);
  for (const old of list.querySelectorAll("[tabindex='0']")) {
    old.tabIndex = -1;
    old.removeAttribute("aria-current");
  }
  const isListed = list.contains(current ?? null), stop = isListed ? current : list.querySelector("button");
  if (stop) stop.tabIndex = 0;
  if (!isListed) return;
  current.setAttribute("aria-current", "true");
  if (reveal) current.scrollIntoView({block: "nearest"});
  if (hadFocus) current.focus({preventScroll: true});
}

function moveWithin(event) {
  const list = event.currentTarget, here = event.target;
  const next = {
    ArrowUp: here.previousElementSibling, ArrowDown: here.nextElementSibling, Home: list.firstElementChild, End: list.lastElementChild,
  }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  next?.focus();
  next?.click();
}

function functionRow(unit, order, onclick) {
  const note = !unit.reached ? "not reached" : order === "seconds" ? duration(unit.seconds) : counted(unit.changes, "change");
  const state = unit.failures.length ? "failed" : !unit.reached ? "skipped" : unit.changes ? "" : "unchanged";
  return row(
    state, unit.signature || unit.name, onclick,
    html("span", "name", ...unit.name.split(/(?<=::)/).flatMap(part => [part, html("wbr", "")])),
    html("span", "failures", unit.failures.length ? `${unit.failures.length} failed` : ""),
    html("span", "note", note),
    ...unit.signature && unit.signature !== unit.name ? [html("span", "signature", unit.signature.slice(0, 300))] : [],
  );
}

// Those whose own name matches come before those that only take such a type.
function matchingUnits(units, search, order) {
  const wanted = search.trim().toLowerCase(), has = text => text.toLowerCase().includes(wanted);
  const byName = units.filter(unit => has(unit.name)), others = wanted ? units.filter(unit => !has(unit.name)) : [];
  const shown = [...byName, ...others.filter(unit => [unit.signature, unit.symbol, unit.id].some(has))];
  const key = unit => order === "failures" ? unit.failures.length : unit[order];
  return order ? shown.sort((a, b) => key(b) - key(a)) : shown;
}

function stepRow(step, onclick) {
  const counts = step.diff && [html("span", "plus", `+${step.diff.added}`), " ", html("span", "minus", `−${step.diff.removed}`)];
  const word = {skipped: "skipped", failed: "failed", unchanged: "no change"}[step.state];
  const tags = [
    ...step.level && step.level !== "function" ? [html("span", "tag", step.level)] : [],
    ...step.verdict ? [html("span", `tag verdict ${step.verdict[0]}`, step.verdict[0])] : [],
  ];
  return row(
    step.state, step.name, onclick,
    html("span", "name", step.name), ...tags,
    html("span", "note", ...word ? [word] : counts || []),
    html("span", "time", step.seconds ? duration(step.seconds) : ""),
  );
}
