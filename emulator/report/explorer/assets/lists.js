"use strict";
// The views that list pods or conflicts.

const CONFLICT_KINDS = { atCommit: "refused at commit", atKubelet: "rejected by the kubelet", unnoticed: "unnoticed" };

function podsView(run, view) {
  const [at, took] = [numberIn(view.at), numberIn(view.took)];
  const cause = Object.hasOwn(run.causes, view.cause) ? view.cause : undefined;
  const found = listed(run, view);
  const words = [
    counted(found.pods.length, "pod"),
    view.workload && `of ${view.workload}`,
    view.nodes && `on ${view.nodes}`,
    view.cause && `that waited for ${cause ? run.causes[cause] : view.cause}`,
    took !== null && `in jobs that took at least ${seconds(took)} to start`,
    at !== null && `${stateOf(view).words} at ${moment(at)}`,
  ];
  const body = [at !== null && timeControl(run, view), podList(run, view, found, { at, cause })];
  return { title: joined(words, " "), body };
}

function findingView(run, view) {
  const anchor = document.querySelectorAll("a.behind")[view.finding - 1];
  if (!anchor) return { title: "No such finding", body: [] };
  const selection = JSON.parse(anchor.dataset.pods);
  const found = selected(run, selection);
  const cause = selection.causes?.length === 1 ? selection.causes[0] : undefined;
  const body = [el("blockquote", anchor.previousSibling.textContent), podList(run, view, found, { cause })];
  return { title: `${counted(found.pods.length, "pod")} behind a finding`, body };
}

function podList(run, view, { pods, jobs }, options) {
  const waited = (pod) => (options.cause ? pod.causes[options.cause] : pod.waited);
  const ofJob = (pod) => (run.jobs.get(pod.job) ?? pod).waited;
  const orders = new Map([
    ...(view.took ? [["nearest", (a, b) => ofJob(a) - ofJob(b)]] : []),
    ["slowest", (a, b) => waited(b) - waited(a)],
    ["earliest", (a, b) => a.since - b.since],
  ]);
  const order = orders.has(view.first) ? view.first : orders.keys().next().value;
  const choices = [...orders.keys()].map((first) => link({ ...view, first }, { "aria-current": first === order }, `${first} first`));
  const kept = `These are among the ${grouped(run.pods.length)} pods that this page keeps, of ${grouped(run.totals.pods)}`;
  return [
    !run.isWhole && el("p.sampled", `${kept}: the slowest and a sample.`),
    options.cause && run.lacks.map((text) => el("p.sampled", text)),
    pods.length > 1 && el("nav.tabs", { "aria-label": "Order" }, choices),
    podRows(run, pods.toSorted(orders.get(order)), options),
    jobs.length > 0 && !run.hasAllJobs && el("p.sampled", `This page keeps ${grouped(run.jobs.size)} of the run's ${counted(run.totals.jobs, "job")}.`),
    jobs.length > 0 && titled(`${counted(jobs.length, "job")} without pods`, subjectRows(run, "job", jobs.map((job) => job.key))),
  ];
}

// Moves a view through time.
function timeControl(run, view) {
  const slider = el("input", { id: "moment", type: "range", step: "any" });
  Object.assign(slider, { max: run.end, value: view.at });
  slider.setAttribute("aria-valuetext", moment(+view.at));
  slider.onchange = () => replaceView({ ...view, at: Math.min(run.end, +(+slider.value).toPrecision(5)) });
  slider.oninput = () => (slider.nextSibling.textContent = moment(+slider.value));
  const always = { ...view, at: null, pods: "pods" in view ? "" : null };
  return el("p.moment", el("label", { for: "moment" }, "Time"), slider, el("output", moment(+view.at)), link(always, "Any time"));
}

function conflictsView(run, view) {
  const until = numberIn(view.until);
  const isMeant = ({ scheduler, winner, time }) =>
    (!view.lost || scheduler === view.lost) && (!view.won || (winner || "unknown") === view.won) && time <= (until ?? time);
  const found = run.conflicts.filter(isMeant);
  const words = [
    counted(found.length, "conflict"),
    view.lost && `that ${view.lost} lost`,
    view.won && `to ${view.won}`,
    until !== null && `by ${moment(until)}, the latest first`,
  ];
  const rows = paged(el("ol.rows.conflicts"), until === null ? found : found.reverse(), (conflict) => {
    const { time, kind, pod, rival, node, scheduler, winner } = conflict;
    const pods = [subjectLink(run, "pod", pod), rival && [" lost to ", subjectLink(run, "pod", rival)]];
    const replicas = [scheduler, winner].filter(Boolean).join(" against ");
    const details = joined([node && subjectLink(run, "node", node), replicas, CONFLICT_KINDS[kind] ?? kind], " · ");
    return el("li", el("time", moment(time)), el("p", pods, el("small", details)));
  });
  const kept = `These are among the ${grouped(run.conflicts.length)} conflicts that this page keeps`;
  const note = run.conflicts.length < run.totals.conflicts && el("p.sampled", `${kept}, of ${grouped(run.totals.conflicts)}.`);
  return { title: joined(words, " "), body: [note, rows] };
}
