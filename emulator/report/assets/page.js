"use strict";
// Draws the charts, and keeps the labels of table rows in view at any width.

const BAR_REACH_PIXELS = 12;

const charts = [...document.querySelectorAll("main figure")].map((figure) => {
  const { data, layout, leads } = JSON.parse(figure.firstElementChild.textContent);
  const plot = figure.appendChild(document.createElement("div"));
  const caption = figure.appendChild(document.createElement("figcaption"));
  const chart = { plot, caption, leads, faults: faultsIn(layout) };
  // A click anywhere means the nearest point. Plotly cannot tell which bar is the nearest, so a bar must be hit.
  if (leads) layout.hoverdistance = data.some(({ type }) => type === "bar") ? BAR_REACH_PIXELS : -1;
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true, showTips: false }).then(() => {
    labelFaults(chart);
    plot.on("plotly_afterplot", () => labelFaults(chart));
  });
  return chart;
});

// A second column of labels sticks at the right edge of the first.
for (const table of document.querySelectorAll("table.labels-2")) {
  const first = table.querySelector("th");
  new ResizeObserver(() => table.style.setProperty("--first-column", `${first.offsetWidth}px`)).observe(first);
}
