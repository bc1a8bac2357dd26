"use strict";
// Draws the figures. Each keeps the reader's zoom and hidden lines, while an axis that is not zoomed follows the data.

const views = new Map(); // by figure
const AXES = ["xaxis", "yaxis"];
let isDragging = false; // drawing a chart anew would break off a drag in it

addEventListener("pointerdown", (event) => (isDragging = event.button === 0 && Boolean(event.target.closest("figure"))), true);
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (isDragging = false));

// Plotly would follow only the window's size, but a figure also narrows when a new chart joins its row.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.clientWidth !== views.get(target).plot.layout.width) drawFigure(target);
});

function drawFigures() {
  for (const [figure, view] of views) {
    if (figure.isConnected) continue;
    widths.unobserve(figure);
    Plotly.purge(view.plot);
    views.delete(figure);
  }
  for (const figure of isDragging ? [] : document.querySelectorAll("main figure")) {
    if (views.get(figure)?.drawn !== figure.dataset.chart) drawFigure(figure);
  }
}

function drawFigure(figure) {
  const isNew = !views.has(figure);
  const added = (tag) => figure.appendChild(document.createElement(tag));
  if (isNew) views.set(figure, { plot: added("div"), caption: added("figcaption"), zoom: {} });
  const view = views.get(figure);
  const { data, layout, scale } = JSON.parse(figure.dataset.chart);
  view.drawn = figure.dataset.chart;
  view.faults = faultsIn(layout);
  layout.width = figure.clientWidth;
  view.scales = { xaxis: scale, yaxis: 1 };
  for (const [axis, range] of Object.entries(view.zoom)) {
    Object.assign(layout[axis], { autorange: false, range: range.map((end) => end / view.scales[axis]) });
  }
  const hidden = (view.plot.data ?? []).filter((trace) => trace.visible === "legendonly").map((trace) => trace.name);
  for (const trace of data) if (hidden.includes(trace.name)) trace.visible = "legendonly";
  Plotly.react(view.plot, data, layout, { displayModeBar: false, doubleClick: false, showTips: false });
  labelFaults(view);
  if (!isNew) return;
  view.plot.on("plotly_afterplot", () => labelFaults(view));
  widths.observe(figure);
  view.plot.on("plotly_relayout", (changes) => noteZoom(view, changes));
  view.plot.on("plotly_doubleclick", () => {
    view.zoom = {};
    drawFigure(figure);
  });
}

// A zoom in time is kept in seconds, so it shows the same span after the axis has turned to minutes.
function noteZoom(view, changes) {
  for (const axis of AXES) {
    if (changes[`${axis}.autorange`]) delete view.zoom[axis];
    else if (Object.keys(changes).some((key) => key.startsWith(`${axis}.range`))) {
      view.zoom[axis] = view.plot.layout[axis].range.map((end) => end * view.scales[axis]);
    }
  }
}

function forgetZooms() {
  for (const view of views.values()) view.zoom = {};
}
