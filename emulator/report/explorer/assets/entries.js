"use strict";
// The ways from the report into the panel: the section Pods, the findings, and the points on the charts.

const SLOWEST_SHOWN = 5;
const DOUBLE_CLICK_MS = 320; // Plotly reports a double click, which zooms out, as a click first

const runNamed = (name) => runs.get(name) ?? runs.values().next().value;

function fillOverviews() {
  for (const overview of document.querySelectorAll(".overview")) {
    const run = runs.get(overview.dataset.run);
    const slowest = run.pods.toSorted((a, b) => b.waited - a.waited).slice(0, SLOWEST_SHOWN);
    const rows = runs.size === 1 && titled("The slowest to start", podRows(run, slowest));
    overview.append(el("div", causesBar(run, run.bottleneck, percent), rows, waysIntoRun(run)));
  }
}

function waysIntoRun(run) {
  const to = (view, count, total, noun) =>
    count > 0 && link({ ...view, run: run.name }, count < total ? `${grouped(count)} of ${counted(total, noun)}` : counted(count, noun));
  const links = [
    to({ pods: "" }, run.pods.length, run.totals.pods, "pod"),
    to({ search: "job/" }, namesOf(run, "job").length, run.totals.jobs, "job"),
    to({ search: "node/" }, namesOf(run, "node").length, 0, "node"),
    to({ conflicts: "" }, run.conflicts.length, run.totals.conflicts, "conflict"),
  ];
  return el("nav.tabs", { "aria-label": `All of ${run.name}` }, links);
}

function linkFindings() {
  for (const [index, anchor] of document.querySelectorAll("a.behind").entries()) {
    if (anchor.dataset.run && !runs.has(anchor.dataset.run)) continue;
    const run = runNamed(anchor.dataset.run);
    const { pods, jobs } = selected(run, JSON.parse(anchor.dataset.pods));
    anchor.href = addressOf({ finding: index + 1, run: run.name });
    anchor.textContent = !pods.length ? counted(jobs.length, "job") : run.isWhole ? counted(pods.length, "pod") : "some of its pods";
    anchor.hidden = !pods.length && !jobs.length;
  }
}

function linkCharts() {
  for (const { plot, caption, leads } of charts) {
    const isOfSweep = leads?.to === "point";
    if (!isOfSweep && !leads?.runs.some((name) => runs.has(name))) continue;
    const sweep = sweepAround(plot);
    const behind = (point) => (isOfSweep ? point.customdata && { ...viewAt(point.customdata), sweep } : viewBehind(leads, point));
    let timer;
    plot.classList.add("leads");
    plot.on("plotly_click", ({ points: [point], event }) => {
      clearTimeout(timer);
      const view = event.detail < 2 && behind(point);
      if (view) timer = setTimeout(() => (location.hash = addressOf(view)), DOUBLE_CLICK_MS);
    });
    plot.on("plotly_doubleclick", () => clearTimeout(timer));
    const ways = isOfSweep ? [link({ points: "", figure: leads.figure, sweep }, "The points and their runs")] : waysInto(leads, plot.data);
    caption.append(el("p.ways", joined(ways, " · ")));
  }
}

// Returns the view for a point {curveNumber, x, y}, or null if the page has no pods of the point's run.
function viewBehind(leads, { curveNumber, x, y }) {
  const run = runs.get(leads.runs[curveNumber]);
  if (!run) return null;
  // A chart's times are rounded, so its last point may lie just before the end of the run.
  const at = run.end - x * leads.size < 1e-5 * leads.size ? run.end : +(x * leads.size).toFixed(6);
  const views = {
    starts: () => ({ pods: "", workload: leads.workload, took: x }),
    conflicts: () => ({ conflicts: "", until: at }),
    rivals: () => ({ conflicts: "", lost: unescaped(y), won: unescaped(x) }),
    pod: () => ({ pod: curveNumber ? leads.loser : leads.winner }),
    nodes() {
      const nodes = nodesOfRow(run, unescaped(y));
      return nodes.length === 1 ? { node: nodes[0], at } : { pods: "running", nodes: unescaped(y), at };
    },
  };
  return { ...(views[leads.to]?.() ?? { pods: leads.to, at }), run: run.name };
}

// Reverses what charts.py does to a label.
const unescaped = (label) => String(label).replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

// Returns the links under a chart, which do for a keyboard what a click on it does.
function waysInto(leads, traces) {
  const run = leads.runs.find((name) => runs.has(name));
  if (leads.to === "pod") return [leads.winner, leads.loser].map((pod) => link({ pod, run }, pod));
  if (leads.to === "nodes") return [link({ search: "node/", run }, "The nodes")];
  if (leads.to === "starts") return [link({ pods: "", workload: leads.workload, run }, "The slowest pods")];
  if (leads.to === "rivals") return [link({ conflicts: "", run }, "The conflicts")];
  const peaks = traces.map(({ x, y }, curveNumber) => ({ curveNumber, y: greatest(y), x: x[y.indexOf(greatest(y))] }));
  const peak = peaks.filter(({ curveNumber }) => runs.has(leads.runs[curveNumber])).sort((a, b) => b.y - a.y)[0];
  if (!peak.y) return [];
  if (leads.to === "conflicts") return [link({ conflicts: "", run: leads.runs[peak.curveNumber] }, "The conflicts")];
  return [link(viewBehind(leads, peak), "The pods at the peak")];
}
