"use strict";
// Keeps the labels of a chart's faults readable at any width, in a report and on the dashboard.

const LINE_PIXELS = 13; // the width of one line of a fault's upright label

// Returns the faults of a layout that has yet to be drawn, as drawing changes their labels.
const faultsIn = (layout) => structuredClone((layout.shapes ?? []).filter((shape) => shape.name));

// Where labels would overlap or be left out, the faults get numbers, and a key below the chart has their whole names.
function labelFaults({ plot, caption, faults }) {
  const [from, to] = plot.layout.xaxis.range;
  const scale = faults.length && plot.querySelector(".nsewdrag").getBoundingClientRect().width / (to - from);
  const spans = faults.map(({ x0, label }) => {
    const width = LINE_PIXELS * label.text.split("<br>").length;
    const left = x0 * scale - (label.yanchor === "bottom" ? width : 0);
    return [left, left + width];
  });
  const overlaps = spans.some(([left, right], i) => spans.some((other, j) => j < i && left < other[1] && other[0] < right));
  const isNumbered = overlaps || faults.some(({ label }) => !label.text);
  showKey(caption, isNumbered ? faults.map(({ name }) => name) : []);
  const texts = isNumbered ? faultNumbers(faults.map(({ x0 }) => x0 * scale)) : faults.map(({ label }) => label.text);
  if (texts.every((text, index) => text === plot.layout.shapes[index].label.text)) return;
  Plotly.relayout(plot, Object.fromEntries(texts.map((text, index) => [`shapes[${index}].label.text`, text])));
}

// Only the lines that differ are touched, so text that is selected in the key stays selected.
function showKey(caption, names) {
  if (!names.length) return caption.querySelector("ol")?.remove();
  if (!caption.querySelector("ol")) caption.prepend(document.createElement("ol"));
  const key = caption.querySelector("ol");
  while (key.childElementCount > names.length) key.lastChild.remove();
  for (const [index, name] of names.entries()) {
    const line = key.children[index] ?? key.appendChild(document.createElement("li"));
    if (line.textContent !== name) line.textContent = name;
  }
}

// Faults that lie closer together than a label is wide share the label of the first of them.
function faultNumbers(places) {
  const numbers = places.map(() => []);
  let first = null;
  for (const index of [...places.keys()].sort((a, b) => places[a] - places[b])) {
    if (first === null || places[index] - places[first] >= LINE_PIXELS) first = index;
    numbers[first].push(index + 1);
  }
  const isRange = (some) => some.length > 2 && some.every((number, index) => number === some[0] + index);
  return numbers.map((some) => (isRange(some) ? `${some[0]}–${some.at(-1)}` : some.join(", ")));
}
