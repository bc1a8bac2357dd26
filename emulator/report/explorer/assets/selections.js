"use strict";
// Works out which pods a view is about, and which jobs, as a job that waits for quota may have no pods.

// A chart samples the state after the changes of each moment. What never ended lasts through the run's last moment.
const isWaiting = (pod, at) => pod.since <= at && at < (pod.started ?? pod.gone);
// A queue's hold is the first of a pod's waits, so it takes up the start of the time before the pod's creation.
const isHeld = (pod, at) => at < pod.since + (pod.causes.quota ?? 0);
const isRunning = (pod, at) => pod.started !== null && pod.started <= at && at < pod.gone;
const STATES = {
  pending: { words: "in the queue", holds: (pod, at) => isWaiting(pod, at) && (pod.created <= at || isHeld(pod, at)) },
  waiting: { words: "waiting", holds: isWaiting },
  running: { words: "running", holds: isRunning },
  present: { words: "waiting or running", holds: (pod, at) => isWaiting(pod, at) || isRunning(pod, at) },
};
const SHORTEST_DRAWN = 0.001; // seconds; the chart of times to start draws shorter ones here
const ROUNDING = 2e-6; // the tables give each time to the microsecond

const stateOf = (view) => (Object.hasOwn(STATES, view.pods) ? STATES[view.pods] : STATES.present);

// Applies a finding's PodSelection.
function selected(run, selection) {
  const { workloads, jobs, names, nodes, schedulers, reasons, causes, start, end } = selection;
  const fields = Object.entries({ workload: workloads, job: jobs, key: names, node: nodes, scheduler: schedulers, reason: reasons });
  const allowed = fields.filter(([, values]) => values).map(([field, values]) => [field, new Set(values)]);
  const pods = run.pods.filter(
    (pod) =>
      allowed.every(([field, values]) => values.has(pod[field])) &&
      (!causes || causes.some((cause) => pod.causes[cause])) &&
      (!selection.conflicted || run.losers.has(pod.key)) &&
      (!selection.never_started || pod.started === null) &&
      (pod.deleted ?? pod.gone) >= (start ?? 0) &&
      pod.since <= (end ?? Infinity),
  );
  const needsAPod = names || nodes || schedulers || reasons || selection.conflicted;
  const isMeant = (job) =>
    (!workloads || workloads.includes(job.workload)) &&
    (!jobs || jobs.includes(job.key)) &&
    (!causes || causes.some((cause) => run.stories.get(`job ${job.key}`)?.causes[cause])) &&
    job.until >= (start ?? 0) &&
    job.since <= (end ?? Infinity);
  return { pods, jobs: needsAPod ? [] : jobsWithoutPods(run).filter(isMeant) };
}

const jobsWithoutPods = (run) => [...run.jobs.values()].filter((job) => !job.pods);

// Applies the keys of a view `pods`.
function listed(run, view) {
  const [at, took, state] = [numberIn(view.at), numberIn(view.took), stateOf(view)];
  let { pods, jobs } = selected(run, {
    workloads: view.workload && [view.workload],
    causes: view.cause && [view.cause],
    nodes: view.nodes && nodesOfRow(run, view.nodes),
  });
  if (at !== null) {
    pods = pods.filter((pod) => state.holds(pod, at));
    jobs = state === STATES.running ? [] : jobs.filter((job) => isWaiting({ ...job, gone: job.finished ?? Infinity }, at));
  }
  if (took !== null) {
    const isSlow = (each) => each.started === null || Math.max(each.waited + ROUNDING, SHORTEST_DRAWN) >= took;
    const counts = (each) => each.measured !== "0" && isSlow(each);
    pods = pods.filter((pod) => counts(run.jobs.get(pod.job) ?? pod));
    jobs = jobs.filter(counts);
  }
  return { pods, jobs };
}

// A row of a heat map is `NODE`, `FIRST to LAST`, `NODE/DEVICE` or `KIND: NODE and 3 more`.
function nodesOfRow(run, label) {
  const [first, last = first] = label.replace(/^.*: | and \d+ more$|\/.*$/g, "").split(" to ");
  const names = [...run.nodes.keys()];
  if (first === last) return [first];
  if (run.nodes.has(first) && run.nodes.has(last) && !run.lacks.length) {
    return names.slice(names.indexOf(first), names.indexOf(last) + 1);
  }
  const { compare } = new Intl.Collator("en", { numeric: true }); // an earlier release did not save the nodes' order
  return names.filter((name) => compare(first, name) <= 0 && compare(name, last) <= 0);
}
