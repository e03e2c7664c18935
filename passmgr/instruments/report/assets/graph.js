// Draws the control-flow graph of one side of a diff. The blocks and edges are read from the printed IR.

const LABEL = /^([-\w$.]+|"[^"]*"):$/, TARGET = /\blabel %([-\w$.]+|"[^"]*")|"[^"]*"/g;
const CHARACTER = 7.25, LINE = 16, PADDING = 7;
const MOST_BLOCKS = 3000, MOST_BLOCKS_WITH_CODE = 24, MOST_LINES = 6, MOST_COLUMNS = 34;

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// `own` is the mark of the lines that only this side has.
function blocksOf(lines, own) {
  const blocks = [];
  lines.forEach((line, index) => {
    const mark = line[0], text = line.slice(1), label = LABEL.exec(text), shown = mark === " " || mark === own;
    if (shown && (label || (!blocks.length && text.startsWith("  ")))) {
      blocks.push({name: label?.[1], mark: label ? mark : " ", code: [], targets: [], line: index});
    }
    const block = blocks.at(-1);
    if (!block || !text.startsWith("  ")) return;
    block.edited ||= mark !== " ";
    if (!shown || text.trimStart().startsWith("#dbg_")) return;
    block.code.push({mark, text: text.trim()});
    for (const found of text.matchAll(TARGET)) if (found[1]) block.targets.push(found[1]);
  });
  return blocks;
}

function edgesOf(blocks) {
  const byName = new Map(blocks.map(block => [block.name, block]));
  return blocks.flatMap(from => {
    const targets = [...new Set(from.targets)].filter(name => byName.has(name));
    const forks = targets.length === 2 && from.code.at(-1).text.startsWith("br ");
    return targets.map((name, index) => ({from, to: byName.get(name), kind: forks ? ["yes", "no"][index] : ""}));
  });
}

function measure(block, withCode) {
  const rows = [{text: block.name ?? "(entry)", kind: "label"}];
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
    {class: KINDS[block.mark] || (block.edited ? "edited" : ""), transform: `translate(${block.x - width / 2},${block.y})`},
    svg("title", {}, block.code.slice(0, 40).map(line => line.text).join("\n")),
    svg("rect", {width, height, rx: 5}),
    ...block.rows.map((row, index) => svg("text", {x: PADDING, y: (index + 1) * LINE - 1, class: row.kind}, row.text)),
  );
  group.onclick = () => onChoose(block.line);
  return group;
}

// Returns an svg element, or a sentence on why there is none. `onChoose` gets the line of a block that is clicked.
function drawGraph(lines, own, onChoose) {
  const blocks = blocksOf(lines, own);
  if (!blocks.length) return "There is no function to draw.";
  const edges = edgesOf(blocks);
  for (const block of blocks) measure(block, blocks.length <= MOST_BLOCKS_WITH_CODE);
  const size = blocks.length <= MOST_BLOCKS && layOut(blocks, edges);
  if (!size) return `This graph, of ${blocks.length} blocks and ${edges.length} edges, is too large to draw.`;
  assignPorts(edges);
  const tip = {id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto"};
  const drawing = svg("svg", {viewBox: `0 0 ${size.width} ${size.height}`, role: "img", "aria-label": "Control-flow graph"});
  drawing.append(svg("marker", tip, svg("path", {d: "M0,0 8,4 0,8z"})));
  for (const edge of edges) drawing.append(svg("path", {d: pathOf(edge), class: `edge ${edge.kind}${edge.back ? " back" : ""}`}));
  for (const block of blocks) drawing.append(drawBlock(block, onChoose));
  return drawing;
}
