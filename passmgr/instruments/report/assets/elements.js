// Making elements. Text from the IR only ever becomes text nodes.

const KINDS = {"+": "added", "-": "removed", " ": ""};
const $ = id => document.getElementById(id);

function html(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(html("button", className, ...children), {onclick, tabIndex: -1});
}

function fill(parent, children, otherwise) {
  const all = document.createDocumentFragment();
  for (const child of children) all.append(child);
  parent.replaceChildren(children.length ? all : html("p", "empty", otherwise));
}

function table(rows) {
  const made = html("table", "");
  for (const cells of rows) made.append(html("tr", "", ...cells));
  return rows.length ? [made] : [];
}

const duration = seconds => seconds >= 1 ? `${seconds.toFixed(2)} s` : `${(seconds * 1000).toFixed(2)} ms`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
