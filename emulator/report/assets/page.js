"use strict";
// Draws the charts, and keeps the labels of faults and of table rows readable at any width.

const LINE_PIXELS = 13; // the width of one line of a fault's upright label

const charts = [...document.querySelectorAll("main figure")].map((figure) => {
  const { data, layout, leads } = JSON.parse(figure.firstElementChild.textContent);
  const plot = figure.appendChild(document.createElement("div"));
  const caption = figure.appendChild(document.createElement("figcaption"));
  const faults = (layout.shapes ?? []).filter((shape) => shape.name);
  const chart = { plot, caption, leads, faults: structuredClone(faults) };
  if (leads) layout.hoverdistance = -1; // a click anywhere means the nearest point
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true, showTips: false }).then(() => {
    labelFaults(chart);
    plot.on("plotly_afterplot", () => labelFaults(chart));
  });
  return chart;
});

// Where labels would overlap or be left out, the faults get numbers, and a key below the chart has their whole names.
function labelFaults(chart) {
  const { plot, caption, faults } = chart;
  if (!faults.length) return;
  const [from, to] = plot.layout.xaxis.range;
  const scale = plot.querySelector(".nsewdrag").getBoundingClientRect().width / (to - from);
  const spans = faults.map(({ x0, label }) => {
    const width = LINE_PIXELS * label.text.split("<br>").length;
    const left = x0 * scale - (label.yanchor === "bottom" ? width : 0);
    return [left, left + width];
  });
  const overlaps = spans.some(([left, right], i) => spans.some((other, j) => j < i && left < other[1] && other[0] < right));
  const isNumbered = overlaps || faults.some(({ label }) => !label.text);
  const texts = isNumbered ? faultNumbers(faults.map(({ x0 }) => x0 * scale)) : faults.map(({ label }) => label.text);
  if (texts.every((text, index) => text === plot.layout.shapes[index].label.text)) return;
  caption.querySelector("ol")?.remove();
  if (isNumbered) {
    const key = document.createElement("ol");
    for (const { name } of faults) key.appendChild(document.createElement("li")).textContent = name;
    caption.prepend(key);
  }
  Plotly.relayout(plot, Object.fromEntries(texts.map((text, index) => [`shapes[${index}].label.text`, text])));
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

// A second column of labels sticks at the right edge of the first.
for (const table of document.querySelectorAll("table.labels-2")) {
  const first = table.querySelector("th");
  new ResizeObserver(() => table.style.setProperty("--first-column", `${first.offsetWidth}px`)).observe(first);
}
