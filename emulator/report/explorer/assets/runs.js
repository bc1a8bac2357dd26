"use strict";
// Unpacks what the page holds of each run. emulator/report/explorer/contents.py has the format.

const runs = new Map(); // by name, in the page's order
const NUMBERS = new Set(["wanted", "created", "bound", "started", "deleted", "finished", "submitted", "time", "pods"]);

async function loadRuns() {
  for (const script of document.querySelectorAll("script[data-run]")) {
    runs.set(script.dataset.run, runFrom(script.dataset.run, await unpacked(script)));
  }
}

function unpacked(script) {
  const text = atob(script.textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

function runFrom(name, data) {
  const pods = rowsOf(data.pods).map((row) => podFrom(row, data));
  pods.sort((a, b) => a.created - b.created);
  const jobs = new Map(rowsOf(data.jobs).map((row) => [`${row.namespace}/${row.name}`, jobFrom(row, data)]));
  const stories = data.stories.map(([kind, subject, summary, causes, steps]) => {
    return [`${kind} ${subject}`, { summary, causes, steps: steps.map(stepFrom) }];
  });
  const changes = data.nodeChanges.map(([node, reason, step]) => ({ node, reason, ...stepFrom(step) }));
  const conflicts = rowsOf(data.conflicts).sort((a, b) => a.time - b.time);
  return {
    ...{ name, end: data.end, bottleneck: data.bottleneck, causes: data.causes, lacks: data.lacks },
    ...{ pods, jobs, conflicts, nodes: new Map(data.nodes), stories: new Map(stories) },
    totals: { pods: data.pods.total, jobs: data.jobs.total, conflicts: data.conflicts.total },
    isWhole: pods.length === data.pods.total,
    hasAllJobs: data.jobs.rows.length === data.jobs.total,
    hasAllNodeChanges: data.hasAllNodeChanges,
    podsBy: Object.fromEntries(["key", "job", "node"].map((key) => [key, Map.groupBy(pods, (pod) => pod[key])])),
    nodeChanges: Map.groupBy(changes, (change) => change.node),
    losers: new Set(conflicts.map((conflict) => conflict.pod)),
  };
}

function rowsOf({ columns, rows }) {
  const text = (cell) => cell.replace(/^'(?=[-=+@\t\r])/, ""); // a CSV file guards what could be a formula
  const value = (column, cell) => (NUMBERS.has(column) ? numberIn(cell) : text(cell));
  return rows.map((row) => Object.fromEntries(columns.map((column, index) => [column, value(column, row[index])])));
}

// A pod waits from `since` to `until`, and is gone at `gone`. An earlier release saved no causes.
function podFrom(row, { causes: names, end }) {
  const causes = Object.fromEntries(Object.keys(names).map((name) => [name, +row[name]]).filter(([, took]) => took));
  const [since, until] = [row.wanted ?? row.created, row.started ?? row.deleted ?? row.finished ?? end];
  const waited = row.wanted === null ? until - since : Object.values(causes).reduce((sum, took) => sum + took, 0);
  const cause = Object.keys(causes).sort((a, b) => causes[b] - causes[a])[0];
  const keys = { key: `${row.namespace}/${row.name}`, job: row.job && `${row.namespace}/${row.job}` };
  return { ...row, ...keys, causes, cause, since, until, waited, gone: row.finished ?? Infinity };
}

function jobFrom(row, { end }) {
  const until = row.started ?? row.finished ?? end;
  return { ...row, key: `${row.namespace}/${row.name}`, since: row.submitted, until, waited: until - row.submitted };
}

function stepFrom([time, end, kind, cause, text, links]) {
  return { time, end, kind, cause, text, links };
}

function namesOf(run, kind) {
  if (kind === "pod") return [...run.podsBy.key.keys()];
  const [known, ofPods] = kind === "job" ? [run.jobs, run.podsBy.job] : [run.nodes, run.podsBy.node];
  return [...new Set([...known.keys(), ...ofPods.keys()])].filter(Boolean);
}

// An address may leave out the namespace, as `schedlab why` may.
function fullName(run, kind, name) {
  const names = namesOf(run, kind);
  const exact = [name, `default/${name}`].find((each) => names.includes(each));
  return exact ?? names.find((each) => each.endsWith(`/${name}`));
}
