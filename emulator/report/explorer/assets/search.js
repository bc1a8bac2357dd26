"use strict";
// Finds pods, jobs and nodes by name, and lists them.

const KINDS = ["pod", "job", "node"];
const byName = new Intl.Collator("en", { numeric: true }).compare;

// Returns the matches of each kind that has any. A name matches if it has every word, and `job/` limits the kind.
function matchesIn(run, query) {
  const [, only, rest] = query.trim().toLowerCase().match(/^(?:(pod|job|node)s?\/)?(.*)$/s);
  const words = rest.split(/\s+/);
  const closeness = (name) => {
    const spellings = [name.toLowerCase(), name.slice(name.indexOf("/") + 1).toLowerCase()];
    return spellings.includes(rest) ? 0 : spellings.some((each) => each.startsWith(rest)) ? 1 : 2;
  };
  const groups = KINDS.filter((kind) => !only || kind === only).map((kind) => {
    const names = namesOf(run, kind).filter((name) => words.every((word) => name.toLowerCase().includes(word)));
    return { kind, hits: names.map((name) => ({ name, rank: closeness(name) })) };
  });
  return groups.filter(({ hits }) => hits.length);
}

function searchView(run, view) {
  const groups = matchesIn(run, view.search);
  for (const { hits } of groups) hits.sort((a, b) => a.rank - b.rank || byName(a.name, b.name));
  groups.sort((a, b) => a.hits[0].rank - b.hits[0].rank || a.hits.length - b.hits.length);
  const lists = groups.map(({ kind, hits }) => titled(counted(hits.length, kind), subjectRows(run, kind, hits.map((hit) => hit.name))));
  const query = view.search.trim();
  const onlyKind = query.match(/^(pod|job|node)s?\/$/);
  const kept = joined([!run.isWhole && "pods", !run.hasAllJobs && "jobs"], " and ").join("") || null;
  return {
    title: onlyKind ? `The ${onlyKind[1]}s` : `${groups.length ? "Names with" : "No name has"} “${query}”`,
    body: [kept && untold(run, "", "NAME", `This page keeps only the slowest ${kept} and a sample. Any other has a story too.`), lists],
    countIn: (other) => matchesIn(other, view.search).reduce((sum, { hits }) => sum + hits.length, 0),
  };
}

function subjectRows(run, kind, names) {
  const details = {
    pod(name) {
      const pod = run.podsBy.key.get(name).at(-1);
      return [waitOf(run, pod), pod.node, statusOf(pod)];
    },
    job(name) {
      const job = run.jobs.get(name);
      const pods = counted(job?.pods ?? run.podsBy.job.get(name)?.length ?? 0, "pod");
      return [pods, job && `${job.started === null ? "not started" : "started"} after ${seconds(job.waited)}`, job?.outcome];
    },
    node: (name) => [counted(run.nodes.get(name) ?? 0, "pod"), run.nodeChanges.get(name)?.at(-1).text],
  }[kind];
  const row = (name) => el("li", el("p", subjectLink(run, kind, name), el("small", joined(details(name), " · "))));
  return paged(el("ol.rows.names"), names, row);
}
