"use strict";
// Draws things over time: the steps of a story, a row for each pod, and the lanes of a node.

const MOST_BARS = 3000; // in the lanes of a node

// Returns a function that draws a stretch of time, or a moment, on a scale from `from` to `to`.
function scaleOf(from, to, hasMiddle = true) {
  const share = (time) => Math.min(Math.max((time - from) / (to - from || 1), 0), 1) * 100;
  const draw = (selector, start, end = start, ...parts) => {
    const style = `left:${share(start)}%;width:${share(end) - share(start)}%`;
    return el(`${selector}.span.${end > to ? "open" : ""}`, { style }, ...parts);
  };
  const ticks = from < to ? [from, ...(hasMiddle ? [(from + to) / 2] : []), to] : [from];
  const label = (time) => `${grouped(time, to - from > 100 ? 0 : to - from > 5 ? 1 : 3)} s`;
  return { draw, ticks: () => el("div.ticks", { "aria-hidden": "true" }, ticks.map((time) => el("span", label(time)))) };
}

const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

// A bar of the causes of waiting, largest first, in which each part leads to the pods that waited for that cause.
function causesBar(run, amounts, style) {
  const parts = Object.entries(amounts).filter(([cause, amount]) => amount > 0 && run.causes[cause]);
  if (!parts.length) return null;
  parts.sort((a, b) => b[1] - a[1]);
  const total = parts.reduce((sum, [, amount]) => sum + amount, 0);
  const to = (cause) => ({ href: addressOf({ pods: "", cause, run: run.name }) });
  const segments = parts.map(([cause, amount]) => {
    const title = `${style(amount)} for ${run.causes[cause]}`;
    return el(`a.${cause}`, to(cause), { title, tabindex: "-1", style: `flex-grow:${(amount / total) * 1000}` });
  });
  const key = parts.map(([cause, amount]) => el(`a.key.${cause}`, to(cause), el("b", style(amount)), ` ${run.causes[cause]}`));
  return el("div.causes", el("div.bar", { "aria-hidden": "true" }, segments), el("p.keys", key));
}

// The scale ends at `until`, if that is given. A pod's long run would otherwise dwarf the steps of its wait.
function storyTimeline(run, steps, until = 0) {
  if (!steps.length) return null;
  const ends = steps.map((step) => (step.kind === "waited" ? step.end : step.time));
  const last = until > steps[0].time ? until : greatest(ends);
  const scale = scaleOf(steps[0].time, last, false);
  const rows = paged(el("ol.steps"), steps, (step) => {
    const title = step.end === null ? moment(step.time) : `${moment(step.time)} to ${moment(step.end)}`;
    const track = step.time <= last && el("div.track", { title }, scale.draw("i", step.time, step.end ?? step.time));
    return el(`li.is-${step.kind}.${step.cause ?? ""}`, el("time", { title }, moment(step.time)), el("p", linkedText(run, step)), track);
  });
  return el("div.story", el("div.scale", scale.ticks()), rows);
}

// Turns the names in a step's sentence into links. Subjects that the sentence does not name follow it.
function linkedText(run, { text, links }) {
  const [places, others] = [[], []];
  for (const { kind, name } of links) {
    const spellings = [name, name.slice(name.indexOf("/") + 1)].map(escapePattern).join("|");
    const matches = [...text.matchAll(new RegExp(`(?<![\\w./-])(?:${spellings})(?![\\w/-]|\\.\\w)`, "g"))];
    const free = matches.find(({ index }) => !places.some((place) => place.start <= index && index < place.end));
    if (free) places.push({ start: free.index, end: free.index + free[0].length, kind, name });
    else others.push(el("span.chip", `${kind} `, subjectLink(run, kind, name)));
  }
  let done = 0;
  const parts = places.sort((a, b) => a.start - b.start).flatMap(({ start, end, kind, name }) => {
    const before = text.slice(done, start);
    done = end;
    return [before, subjectLink(run, kind, name, text.slice(start, end))];
  });
  return [parts, text.slice(done), others.map((chip) => [" ", chip])];
}

const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const hasFailed = (pod) => pod.phase === "Failed" || pod.phase === "Unknown";

function statusOf(pod) {
  if (pod.reason) return pod.reason;
  return pod.started === null && pod.finished === null ? "Not started" : pod.phase;
}

function waitOf(run, pod, cause = pod.cause) {
  const [took, all] = [seconds(pod.causes[cause] ?? 0), seconds(pod.waited)];
  if (!cause) return `waited ${all}`;
  return `waited ${took}${took === all ? "" : ` of ${all}`} for ${run.causes[cause]}`;
}

// A row for each pod, with its wait and its run on one scale. `at` marks a moment, and `cause` is the wait to name.
function podRows(run, pods, { at = null, cause } = {}) {
  if (!pods.length) return null;
  const scale = scaleOf(least(pods.map((pod) => pod.since)), greatest(pods.map((pod) => pod.finished ?? run.end)));
  const rows = paged(el("ol.rows.pods"), pods, (pod) => {
    const end = pod.finished ?? run.end;
    const spans = [
      pod.started !== null && scale.draw("i.ran", pod.started, end, { title: `ran ${moment(pod.started)} to ${moment(end)}` }),
      scale.draw(`i.wait.${pod.cause ?? ""}`, pod.since, pod.until, { title: waitOf(run, pod) }),
      hasFailed(pod) && scale.draw("i.failed", end, end, { title: statusOf(pod) }),
      at !== null && scale.draw("i.now", at),
    ];
    const facts = joined([waitOf(run, pod, cause), pod.node && subjectLink(run, "node", pod.node), statusOf(pod)], " · ");
    return el("li", el("p", subjectLink(run, "pod", pod.key), el("small", facts)), el("div.track", spans));
  });
  const causes = Object.keys(run.causes).filter((name) => pods.some((pod) => pod.cause === name));
  const keys = [
    pods.some((pod) => !pod.cause) && el("span.key", "waiting"),
    causes.map((name) => el(`span.key.${name}`, `waiting for ${run.causes[name]}`)),
    el("span.key.ran", "running"),
    pods.some(hasFailed) && el("span.key.failed", "failed"),
  ];
  return el("div", el("p.keys", keys), el("div.scale", scale.ticks()), rows);
}

// The pods of a node, each in the first lane that is free, and the times at which the node was down.
function nodeLanes(run, node, pods, at) {
  const [scale, lanes] = [scaleOf(0, run.end), []];
  for (const pod of pods.toSorted((a, b) => a.bound - b.bound).slice(0, MOST_BARS)) {
    const lane = lanes.find(({ free }) => free <= pod.bound) ?? lanes[lanes.push({ bars: [] }) - 1];
    const end = pod.finished ?? run.end;
    const title = `${shortName(pod.key)}: ${moment(pod.bound)} to ${moment(end)}, ${statusOf(pod)}`;
    const look = { href: addressOf({ pod: pod.key, run: run.name }), title, tabindex: "-1" };
    lane.bars.push(scale.draw(hasFailed(pod) ? "a.failed" : "a.ran", pod.bound, end, look, pod.name));
    lane.free = pod.gone;
  }
  const changes = (run.nodeChanges.get(node) ?? []).toSorted((a, b) => a.time - b.time);
  const outages = changes.filter(({ reason }) => reason === "Down" || reason === "Silent").map(({ time, text }) => {
    const over = changes.find((each) => each.time >= time && (each.reason === "Up" || each.reason === "Removed"));
    return scale.draw("i.down", time, over?.time ?? run.end, { title: text });
  });
  if (!lanes.length && !outages.length) return null;
  const keys = [el("span.key.ran", "a pod"), pods.some(hasFailed) && el("span.key.failed", "a pod that failed")];
  const drawn = [outages, lanes.map(({ bars }) => el("div.lane", bars)), at !== null && scale.draw("i.now", at)];
  return [
    el("p.keys", keys, outages.length > 0 && el("span.key.down", "node down or silent")),
    scale.ticks(),
    el(`div.lanes.${lanes.length > 16 ? "dense" : ""}`, { "aria-hidden": "true" }, drawn),
    pods.length > MOST_BARS && el("p.sampled", `Only the first ${grouped(MOST_BARS)} pods are drawn.`),
  ];
}
