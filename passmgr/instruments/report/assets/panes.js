// The panes that show one step: its IR, its source, its remarks and its analyses.

const CONTEXT = 4, LEAST_FOLDED = 8, MOST_ROWS = 600;

// Shows a diff, with long stretches of unchanged lines folded. The lines whose numbers are in `marked` stand out.
function showDiff(text, failure, marked, onChoose) {
  const {lines} = text, hasChanges = lines.some(line => line[0] !== " "), first = marked.values().next().value;
  const wanted = lines.map(() => !hasChanges || $("unfold").checked);
  lines.forEach((line, index) => {
    if (line[0] !== " " || marked.has(index)) wanted.fill(true, Math.max(0, index - CONTEXT), index + CONTEXT + 1);
  });
  const rowOf = index => Object.assign(
    html("div", KINDS[lines[index][0]] + (marked.has(index) ? " target" : ""), lines[index]),
    {index, onclick: () => getSelection().isCollapsed && onChoose(index)},
  );
  const start = first > MOST_ROWS / 2 ? first - CONTEXT : 0;
  const box = html("div", "lines", ...start ? [fold(rowOf, wanted, 0, start, "earlier")] : []);
  box.append(rowsOf(rowOf, wanted, start, lines.length));
  fill($("diff"), failure ? [html("pre", "failure", failure), box] : [box]);
  reveal($("diff"));
}

function reveal(pane) {
  const target = pane.querySelector(".target");
  pane.scrollTo(0, target ? target.offsetTop - pane.offsetTop - pane.clientHeight / 4 : 0);
}

function fold(rowOf, wanted, start, end, word) {
  const open = () => made.replaceWith(rowsOf(rowOf, word === "unchanged" ? wanted.map(() => true) : wanted, start, end));
  const made = button("fold", open, `⋯ ${end - start} ${word} lines`);
  made.tabIndex = word === "unchanged" ? -1 : 0;  // For those, the keyboard has "all lines".
  return made;
}

function rowsOf(rowOf, wanted, start, end) {
  const rows = document.createDocumentFragment();
  for (let index = start, room = MOST_ROWS; index < end; room--) {
    let next = index;
    while (next < end && !wanted[next]) next++;
    if (room <= 0) next = end;
    else if (next - index < LEAST_FOLDED) next = index;
    rows.append(next === index ? rowOf(next++) : fold(rowOf, wanted, index, next, room <= 0 ? "more" : "unchanged"));
    index = next;
  }
  return rows;
}

// Shows the file of `place`, or else the first that the IR names. Lines that the IR comes from can be chosen.
function showSource(text, sources, place, onChoose) {
  const places = Object.values(text.places), path = (place ?? places[0])?.[0];
  $("source-pane").hidden = path === undefined;
  if (path === undefined) return;
  $("source-name").textContent = $("source-name").title = path;
  const linked = new Set(places.filter(each => each[0] === path).map(each => each[1]));
  const lines = Object.entries(sources[path] ?? {}), at = lines.findIndex(([number]) => +number === place?.[1]);
  const rowOf = index => {
    const number = +lines[index][0], follows = !index || +lines[index - 1][0] === number - 1;
    const classes = [linked.has(number) && "linked", index === at && "target", !follows && "gap"].filter(Boolean);
    const made = html("div", classes.join(" "), html("span", "line-number", number), lines[index][1]);
    if (linked.has(number)) made.onclick = () => getSelection().isCollapsed && onChoose([path, number]);
    return made;
  };
  const wanted = lines.map(() => true), start = at > MOST_ROWS / 2 ? at - MOST_ROWS / 4 : 0;
  const box = html("div", "lines", ...start ? [fold(rowOf, wanted, 0, start, "earlier")] : []);
  box.append(rowsOf(rowOf, wanted, start, lines.length));
  fill($("source"), lines.length ? [box] : [], "This file could not be read when the report was written.");
  reveal($("source"));
}

function sourceLineAt(sources, location) {
  const [, file, number] = /^(.*):(\d+):\d+$/s.exec(location) ?? [];
  const path = Object.keys(sources).find(path => file && path.endsWith(file));
  return sources[path]?.[number]?.trim() ?? "";
}

function showRemarks({remarks, verdict}, sources) {
  const rows = remarks.slice(0, MOST_ROWS).map(({kind, text, at, location}) => [
    html("td", kind, kind),
    html("td", "remark", location ? `${location}: ${text}` : text, html("code", "", at), html("code", "", sourceLineAt(sources, location))),
  ]);
  if (verdict) rows.unshift([html("td", `verdict ${verdict[0]}`, verdict[0]), html("td", "remark", verdict[1])]);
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
