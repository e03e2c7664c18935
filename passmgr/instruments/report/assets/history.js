// Unpacks a function's history, and finds the lines to show for one step or between two.
// A text is {lines, places}: each line behind its mark, and the source file and line of each `!dbg` number.

const LOCAL = /"[^"]*"|%(?:[-\w$.]+|"[^"]*")/g, BARE_LABEL = /^([-\w$.]+|"[^"]*"):$/;

async function unpack(packed) {
  const binary = atob(packed), bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// The steps of a function, after one for the input, and the parts of its source files.
async function historyOf(unit) {
  const {steps, sources} = await unpack(unit.history);
  return {steps: [{name: "input", state: "input", remarks: [], uses: []}, ...steps], sources};
}

async function storedText(unit, index) {
  const {text, places} = await unpack(unit.texts[index]);
  return {lines: text.split("\n"), places};
}

// The lines of one side of a diff, without those marked `other`, as unchanged lines.
const sideOf = (lines, other) => lines.filter(line => line[0] !== other).map(line => " " + line.slice(1));

// A step that changed nothing stores no text. It has that of the start of the next change, or else of the end of the last.
async function textOf(unit, steps, index) {
  if (steps[index].diff) return storedText(unit, index);
  const next = steps.findIndex((step, at) => at > index && step.diff), last = steps.findLastIndex(step => step.diff);
  if (last < 0) return unit.texts[0] ? storedText(unit, 0) : {lines: [], places: {}};
  const {lines, places} = await storedText(unit, next < 0 ? last : next);
  return {lines: sideOf(lines, next < 0 && steps[last].state !== "failed" ? "-" : "+"), places};
}

// One diff from the end of step `from` to the end of step `to`, made by joining the diffs in between.
async function textBetween(unit, steps, from, to) {
  const changes = steps.map((step, index) => index).filter(index => from < index && index <= to)
    .filter(index => steps[index].diff && steps[index].state !== "failed");
  if (!changes.length) {
    const {lines, places} = await textOf(unit, steps, to);
    return {lines: sideOf(lines, "+"), places};
  }
  const texts = await Promise.all(changes.map(index => storedText(unit, index)));
  return {lines: texts.map(text => text.lines).reduce(joinDiffs), places: Object.assign({}, ...texts.map(text => text.places))};
}

const withSigil = text => BARE_LABEL.test(text) ? "%" + text : text;
const localsIn = text => (withSigil(text).match(LOCAL) ?? []).filter(word => word[0] === "%");

// Each pass sees the values numbered anew. So the second diff is first respelled with the names of the first.
function joinDiffs(first, second) {
  const middle = sideOf(first, "-"), again = sideOf(second, "+");
  if (middle.length !== again.length) {
    return [...sideOf(first, "+").map(line => "-" + line.slice(1)), ...sideOf(second, "-").map(line => "+" + line.slice(1))];
  }
  const respell = respelling(first, middle, again), joined = [];
  let at = 0;
  const passRemoved = () => { while (first[at]?.[0] === "-") joined.push(first[at++]); };
  for (const line of second) {
    passRemoved();
    if (line[0] === "+") joined.push("+" + respell(line.slice(1)));
    else if (line[0] === " ") joined.push(first[at++]);
    else if (first[at++][0] === " ") joined.push("-" + first[at - 1].slice(1));
  }
  passRemoved();
  return joined;
}

function respelling(first, middle, again) {
  const names = new Map(), taken = new Set(first.flatMap(line => localsIn(line.slice(1))));
  again.forEach((line, index) => {
    const earlier = localsIn(middle[index].slice(1));
    localsIn(line.slice(1)).forEach((name, place) => names.set(name, earlier[place] ?? name));
  });
  let number = 0;
  const rename = name => {
    if (name[0] === "%" && !names.has(name) && /^%\d/.test(name)) {
      while (taken.has(`%${number}`)) number++;
      names.set(name, `%${number++}`);
    }
    return names.get(name) ?? name;
  };
  return text => withSigil(text).replace(LOCAL, rename).slice(BARE_LABEL.test(text) ? 1 : 0);
}

// The source file and line that a line of IR comes from, if it says.
const placeOf = (text, index) => text.places[/!dbg (!\d+)/.exec(text.lines[index])?.[1]];
