"use strict";
// The views of one pod, job or node. Each returns a title and a body. Python told the stories.

function subjectView(run, view, kind) {
  const name = fullName(run, kind, view[kind]);
  const title = [el("span.kind", `${kind} `), shortName(name ?? view[kind])];
  if (name === undefined) return { title, body: absent(run, kind, view[kind]) };
  const story = run.stories.get(`${kind} ${name}`);
  const draw = { pod: podBody, job: jobBody, node: nodeBody }[kind];
  const notes = [!story && untold(run, kind, name, "This page does not hold its story."), run.lacks.map((text) => el("p.sampled", text))];
  return { title, body: [story && el("p.summary", story.summary), draw(run, name, story, view), notes] };
}

function podBody(run, name, story) {
  const pod = run.podsBy.key.get(name).at(-1);
  return [
    facts({
      job: pod.job && subjectLink(run, "job", pod.job),
      node: pod.node && subjectLink(run, "node", pod.node),
      workload: pod.workload && link({ pods: "", workload: pod.workload, run: run.name }, pod.workload),
      scheduler: pod.scheduler,
      status: statusOf(pod),
    }),
    causesBar(run, pod.causes, seconds),
    story ? titled("Story", storyTimeline(run, story.steps, pod.until)) : podRows(run, run.podsBy.key.get(name)),
  ];
}

function jobBody(run, name, story) {
  const [job, pods] = [run.jobs.get(name), run.podsBy.job.get(name) ?? []];
  const workload = (job ?? pods[0])?.workload;
  return [
    facts({
      workload: workload && link({ pods: "", workload, run: run.name }, workload),
      submitted: job && moment(job.submitted),
      "time to start": job && job.started !== null && seconds(job.waited),
      outcome: job?.outcome,
    }),
    causesBar(run, story?.causes ?? (pods.length < job?.pods ? {} : summedCauses(run, pods)), seconds),
    keptOf(pods.length, job?.pods),
    titled(counted(pods.length, "pod"), podRows(run, pods)),
    story && titled("Story", storyTimeline(run, story.steps)),
  ];
}

function nodeBody(run, name, story, view) {
  const [pods, at] = [run.podsBy.node.get(name) ?? [], numberIn(view.at)];
  const shown = at === null ? pods : pods.filter((pod) => pod.bound <= at && at < pod.gone);
  const steps = story?.steps ?? run.nodeChanges.get(name)?.toSorted((a, b) => a.time - b.time) ?? [];
  return [
    keptOf(pods.length, run.nodes.get(name)),
    !run.hasAllNodeChanges && el("p.sampled", "This page keeps only the first changes of the run's nodes, so outages may be missing."),
    titled("Pods over time", nodeLanes(run, name, pods, at)),
    at !== null && timeControl(run, view),
    el("h3", counted(shown.length, "pod"), at !== null && ` at ${moment(at)}`),
    podRows(run, shown, { at }),
    titled("Story", storyTimeline(run, steps)),
  ];
}

function summedCauses(run, pods) {
  const sumOf = (cause) => pods.reduce((sum, pod) => sum + (pod.causes[cause] ?? 0), 0);
  return Object.fromEntries(Object.keys(run.causes).map((cause) => [cause, sumOf(cause)]));
}

const titled = (title, content) => content && [el("h3", title), content];

function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return el("dl.facts", known.map(([name, value]) => el("div", el("dt", name), el("dd", value))));
}

function keptOf(kept, total) {
  return kept < total && el("p.sampled", `This page keeps ${grouped(kept)} of its ${counted(total, "pod")}.`);
}

function untold(run, kind, name, lack) {
  const command = el("code", `schedlab why ${run.folder ?? "DIR"} ${kind ? `${kind}/` : ""}${name}`);
  return el("p.sampled", `${lack} `, command, run.folder ? " tells it, in the sweep's folder." : " tells it from the saved folder.");
}

function absent(run, kind, name) {
  const holdsAll = run.isWhole && run.hasAllJobs;
  const said = holdsAll ? el("p.summary", `This run has no ${kind} of that name.`) : untold(run, kind, name, `This page keeps only a part of a large run, and has no such ${kind}. If the run had one, it has a story.`);
  const stem = shortName(name).replace(/-[^-]*$/, ""); // the end of a pod's name differs from run to run
  return [said, el("p", link({ search: stem, run: run.name }, `Search for “${stem}”`))];
}
