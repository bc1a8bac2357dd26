"use strict";
const main = document.querySelector("main");
const plots = new Map(); // kept across refreshes, so that a zoom or a hidden line stays

function draw() {
  for (const figure of main.querySelectorAll("figure")) {
    const { data, layout } = JSON.parse(figure.firstElementChild.textContent);
    const plot = plots.get(figure.dataset.key) ?? document.createElement("div");
    plots.set(figure.dataset.key, plot);
    figure.append(plot);
    Plotly.react(plot, data, { ...layout, uirevision: 1 }, { displayModeBar: false, responsive: true });
  }
}

async function refresh() {
  const link = document.getElementById("link");
  const began = performance.now();
  try {
    const response = await fetch(main.dataset.refreshFrom);
    if (!response.ok) throw new Error(response.statusText);
    const sections = await response.text();
    main.style.minHeight = `${main.offsetHeight}px`; // or the page would scroll while it is empty
    main.innerHTML = sections;
    draw();
    [link.textContent, link.className] = ["live", ""];
  } catch {
    [link.textContent, link.className] = ["The cluster does not answer. The page shows its last answer.", "lost"];
  }
  // The API server itself draws the sections, so the page asks less often when answers are slow.
  setTimeout(refresh, Math.max(2000, 5 * (performance.now() - began)));
}

draw();
if (main.dataset.refreshFrom) refresh();
