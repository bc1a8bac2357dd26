"use strict";
for (const figure of document.querySelectorAll("main figure")) {
  const { data, layout } = JSON.parse(figure.firstElementChild.textContent);
  const plot = figure.appendChild(document.createElement("div"));
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true });
}
