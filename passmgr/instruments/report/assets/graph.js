// Draws the control-flow graph of one side of a diff. The blocks and edges are read from the printed IR.

const LABEL = /^([-\w$.]+|"[^"]*"):$/, TARGET = /\blabel %([-\w$.]+|"[^"]*")|"[^"]*"/g;
const CHARACTER = 7.25, LINE = 16, PADDING = 7;
const MOST_BLOCKS = 3000, MOST_BLOCKS_WITH_CODE = 24, MOST_LINES = 6, MOST_COLUMNS = 34;

// The blocks of one side of a diff, by name. `own` is the mark of the lines that only this side has.
function blocksOf(lines, own) {
  const blocks = new Map();
  let block;
  lines.forEach((line, index) => {
    const mark = line[0], text = line.slice(1), isCode = text.startsWith("  ");
    if (mark !== " " && mark !== own) return;
    const label = !isCode && LABEL.exec(text);
    if (label || (isCode && !block)) {
      block = {name: label ? label[1] : "(entry)", code: [], targets: new Set(), lines: label ? [index] : []};
      blocks.set(block.name, block);
    }
    if (!isCode) return;
    block.lines.push(index);
    if (text.trimStart().startsWith("#dbg_")) return;
    block.code.push({mark, text: text.trim()});
    if (text.includes("label %")) for (const found of text.matchAll(TARGET)) if (found[1]) block.targets.add(found[1]);
  });
  return blocks;
}

// The graph `before` or `after` a diff, or `both` in one. A block is known by its name, wherever its lines have moved.
// The graph after also has the removed edges between blocks that remain.
function graphOf(lines, side) {
  const before = blocksOf(lines, "-"), after = blocksOf(lines, "+");
  const blocks = side === "before" ? before : new Map([...side === "both" ? before : [], ...after]);
  const codeOf = block => block.code.map(line => line.text).join("\n"), edges = [];
  for (const [name, block] of blocks) {
    const old = before.get(name), now = after.get(name);
    block.change = !old ? "added" : !now ? "removed" : codeOf(old) === codeOf(now) ? "" : "edited";
    const forks = block.targets.size === 2 && block.code.at(-1).text.startsWith("br ");
    [...new Set([...block.targets, ...old?.targets ?? []])].forEach((target, index) => {
      const change = !old?.targets.has(target) ? "added" : !now?.targets.has(target) ? "removed" : "";
      if (blocks.has(target)) edges.push({from: block, to: blocks.get(target), change, word: forks ? "TF"[index] : undefined});
    });
  }
  return {blocks: [...blocks.values()], edges};
}

function measure(block, withCode) {
  const rows = [{text: block.name, kind: "label"}];
  if (withCode) {
    const code = block.code.map(({mark, text}) => ({text, kind: KINDS[mark]}));
    if (code.length > MOST_LINES) {
      code.splice(MOST_LINES - 2, code.length - MOST_LINES + 1, {text: `… ${code.length - MOST_LINES + 1} more`, kind: ""});
    }
    rows.push(...code);
  }
  for (const row of rows) if (row.text.length > MOST_COLUMNS) row.text = row.text.slice(0, MOST_COLUMNS - 1) + "…";
  block.rows = rows;
  block.width = Math.max(...rows.map(row => row.text.length)) * CHARACTER + 2 * PADDING;
  block.height = rows.length * LINE + PADDING;
}

// Edges leave and enter a block side by side, in the order of where they lead.
function assignPorts(edges) {
  const sides = new Map();
  for (const edge of edges.filter(edge => edge.route.length > 1)) {
    const {route} = edge;
    for (const [end, node, next] of [["start", route[0], route[1]], ["end", route.at(-1), route.at(-2)]]) {
      if (!sides.has(node)) sides.set(node, {start: [], end: []});
      sides.get(node)[end].push({edge, towards: next.x});
    }
  }
  for (const [node, both] of sides) {
    for (const [end, ports] of Object.entries(both)) {
      ports.sort((a, b) => a.towards - b.towards).forEach(({edge}, index) => {
        edge[end] = node.x + node.width * ((index + 1) / (ports.length + 1) - 0.5);
      });
    }
  }
}

function pathOf(edge) {
  const {route} = edge, top = route[0], bottom = route.at(-1);
  if (route.length === 1) return `M${top.x + top.width / 2},${top.y + top.height - 4} c24,8 24,-23 0,-15`;
  const points = [[edge.start, top.y + top.height], [edge.start, top.floor]];
  for (const node of route.slice(1, -1)) points.push([node.x, node.y], [node.x, node.floor]);
  points.push([edge.end, bottom.y]);
  if (top !== edge.from) points.reverse();
  return points.map(([x, y], index) => {
    if (!index) return `M${x},${y}`;
    const [lastX, lastY] = points[index - 1], middle = (lastY + y) / 2;
    return x !== lastX ? `C${lastX},${middle} ${x},${middle} ${x},${y}` : y !== lastY ? `V${y}` : "";
  }).join("");
}

function drawBlock(block, onChoose) {
  const {width, height} = block;
  const group = svg(
    "g",
    {class: block.change, transform: `translate(${block.x - width / 2},${block.y})`},
    svg("title", {}, block.code.slice(0, 40).map(line => line.text).join("\n")),
    svg("rect", {width, height, rx: 5}),
    ...block.rows.map((row, index) => svg("text", {x: PADDING, y: (index + 1) * LINE - 1, class: row.kind}, row.text)),
  );
  group.onclick = () => onChoose(block);
  return group;
}

function drawEdge(edge) {
  const {from, route} = edge, isTop = route[0] === from;
  const path = svg("path", {d: pathOf(edge), class: `edge ${edge.change}${edge.back ? " back" : ""}`});
  if (!edge.word || route.length === 1) return [path];
  const place = {x: (isTop ? edge.start : edge.end) + 4, y: isTop ? from.y + from.height + 11 : from.y - 3};
  return [path, svg("text", {...place, class: "word"}, edge.word)];
}

// Returns an svg element, or a sentence on why there is none. `onChoose` gets a block that is clicked.
function drawGraph({blocks, edges}, onChoose) {
  if (!blocks.length) return "There is no function to draw.";
  for (const block of blocks) measure(block, blocks.length <= MOST_BLOCKS_WITH_CODE);
  const size = blocks.length <= MOST_BLOCKS && layOut(blocks, edges);
  if (!size) return `This graph, of ${blocks.length} blocks and ${edges.length} edges, is too large to draw.`;
  assignPorts(edges);
  const tip = {id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto"};
  const drawing = svg("svg", {viewBox: `0 0 ${size.width} ${size.height}`, role: "img", "aria-label": "Control-flow graph"});
  drawing.append(svg("marker", tip, svg("path", {d: "M0,0 8,4 0,8z"})));
  for (const edge of edges) drawing.append(...drawEdge(edge));
  for (const block of blocks) drawing.append(block.group = drawBlock(block, onChoose));
  return drawing;
}
