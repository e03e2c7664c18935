// Places a graph in layers, after Sugiyama: turn back edges round, rank the nodes, give each long edge a waypoint in
// every layer that it crosses, order each layer by its neighbours, and pull nodes towards them.

const LAYER_GAP = 34, NODE_GAP = 22, MARGIN = 16, MOST_WAYPOINTS = 60000;

// Nodes have `width` and `height`, and edges `from` and `to`. Nodes get a centre `x` and a top `y`; edges get `back`,
// and `route`, their nodes from top to bottom. Returns the size of the drawing, or null if it is too large.
function layOut(nodes, edges) {
  for (const node of nodes) Object.assign(node, {out: [], above: [], below: [], rank: 0});
  for (const edge of edges) edge.from.out.push(edge);
  const order = reversePostorder(nodes);
  order.forEach((node, index) => { node.index = index; });
  for (const node of order) {
    for (const edge of node.out) {
      edge.back = edge.to.index <= node.index;
      if (!edge.back) edge.to.rank = Math.max(edge.to.rank, node.rank + 1);
    }
  }
  if (edges.reduce((sum, edge) => sum + Math.abs(edge.to.rank - edge.from.rank), 0) > MOST_WAYPOINTS) return null;

  const layers = [];
  for (const node of order) (layers[node.rank] ??= []).push(node);
  for (const edge of edges) route(edge, layers);
  untangle(layers);
  return place(layers);
}

function reversePostorder(nodes) {
  const order = [], seen = new Set();
  for (const root of nodes) {
    if (seen.has(root)) continue;
    seen.add(root);
    const stack = [[root, [...root.out]]];
    while (stack.length) {
      const next = stack.at(-1)[1].pop()?.to;
      if (!next) order.push(stack.pop()[0]);
      else if (!seen.has(next)) {
        seen.add(next);
        stack.push([next, [...next.out]]);
      }
    }
  }
  return order.reverse();
}

function route(edge, layers) {
  const [top, bottom] = edge.from.rank <= edge.to.rank ? [edge.from, edge.to] : [edge.to, edge.from];
  edge.route = [top];
  for (let rank = top.rank + 1; rank <= bottom.rank; rank++) {
    const node = rank === bottom.rank ? bottom : {width: 0, height: 0, rank, above: [], below: []};
    if (node !== bottom) layers[rank].push(node);
    node.above.push(edge.route.at(-1));
    edge.route.at(-1).below.push(node);
    edge.route.push(node);
  }
}

function sweep(layers, rounds, visit) {
  for (let round = 0; round < rounds; round++) {
    for (const layer of round % 2 ? [...layers].reverse() : layers) visit(layer, round % 2 ? "below" : "above");
  }
}

function meanX(neighbours, otherwise) {
  return neighbours.length ? neighbours.reduce((sum, node) => sum + node.x, 0) / neighbours.length : otherwise;
}

function untangle(layers) {
  const number = layer => layer.forEach((node, index) => { node.x = index - layer.length / 2; });
  layers.forEach(number);
  sweep(layers, 5, (layer, side) => {
    for (const node of layer) node.x = meanX(node[side], node.x);
    number(layer.sort((a, b) => a.x - b.x));
  });
}

// The places nearest to where the nodes want to be that keep their order and spacing: neighbours that collide are pooled.
function spread(layer, side) {
  const pools = [], offsets = [];
  layer.forEach((node, index) => {
    const left = layer[index - 1];
    const gap = left && (left.width + node.width) / 2 + (left.width || node.width ? NODE_GAP : NODE_GAP / 2);
    offsets.push(left ? offsets.at(-1) + gap : 0);
    const pool = {count: 1, sum: meanX(node[side], node.x) - offsets.at(-1)};
    while (pools.length && pools.at(-1).sum / pools.at(-1).count > pool.sum / pool.count) {
      const {count, sum} = pools.pop();
      pool.count += count;
      pool.sum += sum;
    }
    pools.push(pool);
  });
  let index = 0;
  for (const {count, sum} of pools) {
    for (const end = index + count; index < end; index++) layer[index].x = sum / count + offsets[index];
  }
}

function place(layers) {
  sweep(layers, 7, spread);
  const all = layers.flat();
  const left = all.reduce((least, node) => Math.min(least, node.x - node.width / 2), Infinity) - MARGIN;
  let width = 0, y = MARGIN;
  for (const layer of layers) {
    const floor = y + layer.reduce((most, node) => Math.max(most, node.height), 0);
    for (const node of layer) {
      Object.assign(node, {x: node.x - left, y, floor});
      width = Math.max(width, node.x + node.width / 2 + 2 * MARGIN);
    }
    y = floor + LAYER_GAP;
  }
  return {width, height: y - LAYER_GAP + MARGIN};
}
