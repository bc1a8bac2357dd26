"use strict";
// Shows the view that the address names in a panel over the report, and handles the history and the keyboard.

const panel = document.getElementById("panel");
const searchBox = document.querySelector("#search input");
const pageTitle = document.title;
const coversPage = matchMedia("(max-width: 900px)");
const VIEWS = {
  ...Object.fromEntries(KINDS.map((kind) => [kind, (run, view) => subjectView(run, view, kind)])),
  ...{ pods: podsView, finding: findingView, conflicts: conflictsView, search: searchView },
};
const SWEEP_VIEWS = { point: runsOfPointView, points: pointsView };
let shownRun = null; // the run whose pods the panel shows, in which a search begins
let opener = null; // the element that had the focus before the panel opened

function showView() {
  const view = viewAt(location.hash);
  const kind = Object.keys({ ...(runs.size && VIEWS), ...SWEEP_VIEWS }).find((each) => each in view);
  const isTyping = document.activeElement === searchBox;
  if (searchBox.value !== (view.search ?? "")) searchBox.value = view.search ?? "";
  if (panel.hidden && kind) opener = document.activeElement;
  panel.hidden = !kind;
  coverPage();
  if (!kind) {
    panel.replaceChildren();
    shownRun = null;
    document.title = pageTitle;
    return opener?.focus({ preventScroll: true });
  }
  const { title, body, run } = SWEEP_VIEWS[kind]?.(view) ?? viewOfRun(kind, view);
  const heading = el("h2", { tabindex: "-1" }, title);
  shownRun = run;
  const close = el("button", { type: "button", "aria-label": "Close", title: "Close (Esc)" }, "✕");
  close.onclick = closePanel;
  panel.replaceChildren(el("div.head", heading, close), el("div.body", body));
  document.title = `${heading.textContent} · ${pageTitle}`;
  panel.scrollTop = history.state?.scroll ?? 0;
  if (isTyping && kind === "search") return;
  (panelStops()[history.state?.focus] ?? heading).focus({ preventScroll: true });
}

// The view has a tab for each run. For a run of a sweep, those are the runs of the same point.
function viewOfRun(kind, view) {
  const run = runNamed(view.run);
  const { title, body, countIn } = VIEWS[kind](run, { ...view, run: run.name });
  const tab = (other) => {
    const words = [other.point ? `seed ${other.seed}` : other.name, countIn && ` (${grouped(countIn(other))})`];
    return link({ ...view, run: other.name }, { "aria-current": other === run }, words);
  };
  const others = [...runs.values()].filter((other) => other.point === run.point).sort((a, b) => (a.seed ?? 0) - (b.seed ?? 0));
  const up = run.point && link(pointView(run.point, { seed: run.seed }), `‹ ${run.point.name}`);
  const hasTabs = (up || others.length > 1) && kind !== "finding";
  return { title, run, body: [hasTabs && el("nav.tabs.runs", { "aria-label": "Runs" }, up, others.map(tab)), body] };
}

const panelStops = () => [...panel.querySelectorAll("a:not([tabindex]), input")];

function coverPage() {
  document.querySelector("main").inert = !panel.hidden && coversPage.matches;
}

// Notes where the reader is in this view, so that Back returns to the same place.
function notePlace() {
  history.replaceState({ scroll: panel.scrollTop, focus: panelStops().indexOf(document.activeElement) }, "");
}

// Changes the view without a step in the history.
function replaceView(view) {
  notePlace();
  history.replaceState(history.state, "", addressOf(view));
  showView();
}

function closePanel() {
  if (panel.hidden) return;
  notePlace();
  history.pushState(null, "", location.href.split("#")[0]);
  showView();
}

// All the letters of one search are one step in the history.
function search() {
  const view = viewAt(location.hash);
  if (!searchBox.value.trim()) return "search" in view && closePanel();
  const address = addressOf({ search: searchBox.value, run: (shownRun ?? runNamed()).name });
  history["search" in view ? "replaceState" : "pushState"](null, "", address);
  showView();
}

// Enter opens the first match, in another run if this one has none.
function openFirstMatch(event) {
  event.preventDefault();
  if (!("search" in viewAt(location.hash))) return;
  const hit = panel.querySelector(".rows a");
  const other = !hit && [...runs.values()].find((run) => matchesIn(run, searchBox.value).length);
  if (other) replaceView({ search: searchBox.value, run: other.name });
  panel.querySelector(".rows a")?.click();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const focused = document.activeElement;
  if (event.key === "Escape" && !panel.hidden) closePanel();
  else if (event.key === "/" && focused !== searchBox) (searchBox.focus(), searchBox.select());
  else if (["ArrowDown", "ArrowUp"].includes(event.key) && (focused === searchBox || focused.closest("#panel .rows"))) {
    const rows = [...panel.querySelectorAll(".rows li")];
    const next = rows[rows.indexOf(focused.closest("li")) + (event.key === "ArrowDown" ? 1 : -1)];
    (next?.querySelector("a") ?? (event.key === "ArrowUp" ? searchBox : focused)).focus();
  } else return;
  event.preventDefault();
}

document.getElementById("search").addEventListener("submit", (event) => event.preventDefault());
loadRuns().then(loadSweeps).then(() => {
  linkSweeps();
  fillOverviews();
  linkFindings();
  linkCharts();
  if (document.activeElement === searchBox && searchBox.value) search(); // the reader typed while the page loaded
  else showView();
  searchBox.addEventListener("input", search);
  searchBox.form.addEventListener("submit", openFirstMatch);
  panel.addEventListener("click", (event) => event.target.closest("a") && notePlace());
  coversPage.addEventListener("change", coverPage);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", showView);
  document.body.dataset.ready = "";
});
