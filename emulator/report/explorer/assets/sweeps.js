"use strict";
// The views of a sweep: its points, and the runs and pods of one point. report/sweep/saved_runs.py has the format.

const sweeps = new Map(); // by name, which is empty unless the page has several parts

async function loadSweeps() {
  for (const script of document.querySelectorAll("script[data-sweep]")) {
    const [name, { figures, points }] = [script.dataset.sweep, await unpacked(script)];
    for (const point of points) {
      point.sweep = name || null;
      for (const line of point.runs) {
        line.folder = `${point.folder}/seed-${line.seed}`;
        line.run = runs.get(name + line.folder);
        if (line.run) Object.assign(line.run, { point, seed: line.seed, folder: line.folder });
      }
    }
    sweeps.set(name, { figures, points: new Map(points.map((point) => [point.folder, point])) });
  }
}

const pointView = (point, more) => ({ point: point.folder, sweep: point.sweep, ...more });
const sweepAround = (element) => element.closest("section").dataset.sweep || null;
const waitIn = ({ values: [wait], cause }) =>
  wait === "-" ? "the mean wait is not known" : `pods waited ${wait} on average${cause ? `, most of all for ${cause}` : ""}`;

function linkSweeps() {
  for (const anchor of document.querySelectorAll("a.lead")) {
    anchor.href = addressOf({ ...viewAt(anchor.hash), sweep: sweepAround(anchor) });
  }
  for (const list of document.querySelectorAll(".grid-points")) list.append(...pointRows(sweeps.get(sweepAround(list) ?? "")));
}

// A point's first run is its slowest, unless a finding names another.
function pointRows({ points }, figure) {
  return paged(el("ol.rows.names"), [...points.values()], (point) => {
    const [first] = point.runs;
    const details = [counted(point.total, "run"), `under seed ${first.seed}, ${first.values ? waitIn(first) : "the run failed"}`];
    return el("li", el("p", link(pointView(point, { figure }), point.name), el("small", joined(details, " · "))));
  });
}

function pointsView(view) {
  const sweep = sweeps.get(view.sweep ?? "");
  return sweep ? { title: counted(sweep.points.size, "point"), body: pointRows(sweep, view.figure) } : { title: "No such sweep", body: [] };
}

function runsOfPointView(view) {
  const sweep = sweeps.get(view.sweep ?? "");
  const point = sweep?.points.get(view.point);
  if (!point) return { title: view.point, body: el("p.summary", "This page does not list that point. sweep.csv has a row for every run.") };
  const column = Math.max(0, sweep.figures.findIndex(([path]) => path === view.figure));
  const [figure, selection] = sweep.figures[column];
  const chosen = point.runs.find(({ seed }) => String(seed) === view.seed) ?? point.runs.find(({ run }) => run) ?? point.runs[0];
  const rows = paged(el("ol.rows.names.seeds"), point.runs.toSorted((a, b) => a.seed - b.seed), (line) => {
    const details = line.values ? [column > 0 && [`${figure} `, el("b", line.values[column])], waitIn(line)] : [`failed: ${line.error}`];
    const name = link({ ...view, seed: line.seed }, `seed ${line.seed}`);
    return el("li", { "aria-current": line === chosen }, el("p", name, el("small", joined(details, " · "))));
  });
  const against = sweep.points.get(view.against);
  const body = [
    against && el("p", "The chart subtracts the figure of ", link(pointView(against, { figure }), against.name), " from this one."),
    point.runs.length < point.total && el("p.sampled", `This page lists the slowest ${grouped(point.runs.length)} of its ${counted(point.total, "run")}.`),
    rows,
    chosen.values && podsOfRun(chosen, selection, view),
  ];
  return { title: point.name, body, run: chosen.run };
}

function podsOfRun({ seed, folder, run }, selection, view) {
  const commands = el(
    `p.${run ? "commands" : "sampled"}`,
    run ? "In the sweep's folder, " : "This page does not hold the pods of this run. In the sweep's folder, ",
    [el("code", `schedlab why ${folder}`), " tells the story of its slowest pod, and "],
    [el("code", `schedlab report ${folder} --out run.html`), " draws its whole report."],
  );
  const heading = el("h3", `The run under seed ${seed}`);
  if (!run) return [heading, commands];
  const behind = selected(run, selection);
  const isNarrowed = Object.keys(selection).length > 0 && behind.pods.length + behind.jobs.length > 0;
  const found = isNarrowed ? behind : selected(run, {});
  return [
    heading,
    causesBar(run, run.bottleneck, percent),
    waysIntoRun(run),
    commands,
    el("h3", counted(found.pods.length, "pod"), isNarrowed && ` behind ${view.figure}`),
    podList(run, view, found, {}),
  ];
}
