"use strict";
// Fetches newer content, and shows how old the content on the page is. All times are in milliseconds.

const INTERVAL = 2000;
const RETRY = 1000; // after a request that failed
const PATIENCE = 3000; // for an answer, before the page calls its data stale and asks a second time
const SERVER_SHARE = 0.2; // the most of a core that an open page may cost the API server

const [bar, state, age, notice] = ["bar", "state", "age", "notice"].map((id) => document.getElementById(id));
const title = document.title;
let asOf = null; // when the server copied the state that the page shows
let due = 0; // when to ask next
let staleAt = Date.now() + INTERVAL + PATIENCE;
let failure = null;
let waiting = []; // the requests that have no answer yet, the oldest first

function show(content) {
  const [main, newer] = [document, content].map((root) => root.querySelector("main"));
  if (Number(newer.dataset.now) < Number(main.dataset.now)) forgetZooms(); // another run has begun
  selectionIsBehind = false;
  keepingPlace(() => {
    update(bar.querySelector("nav"), content.querySelector("nav"));
    update(main, newer);
    drawFigures(); // a chart's key to its faults may grow
  });
}

async function ask() {
  // A paused server answers the oldest request as soon as it resumes, and a slow one answers it in the end. A second
  // request is renewed meanwhile, in case the first one's connection is dead.
  if (waiting.length > 1) waiting.pop().abort();
  const request = new AbortController();
  waiting.push(request);
  due = Date.now() + PATIENCE;
  try {
    const options = { signal: request.signal, cache: "no-store" };
    const response = await fetch(location.origin + document.body.dataset.source, options);
    const [answered, text] = [Date.now(), await response.text()];
    for (const other of waiting.splice(0)) if (other !== request) other.abort();
    if (response.ok) accept(text, response.headers, answered);
    else fail("unavailable", `The API server answers ${response.status}: ${messageIn(text) ?? response.statusText}.`);
  } catch (error) {
    waiting = waiting.filter((other) => other !== request);
    if (!request.signal.aborted) fail("no answer", `The last request to the API server failed (${error.message}).`);
  }
  showAge();
}

function accept(html, headers, answered) {
  const template = document.createElement("template");
  template.innerHTML = html;
  show(template.content);
  const [ageAtAnswer, cost] = ["Schedlab-Age", "Schedlab-Cost"].map((name) => 1000 * Number(headers.get(name)));
  [asOf, failure] = [answered - ageAtAnswer, null];
  // The pace follows the CPU that the answer cost. The wait for it says nothing, as the server may have been paused.
  due = asOf + Math.max(INTERVAL, cost / SERVER_SHARE);
  staleAt = due + PATIENCE;
}

function fail(word, reason) {
  [failure, due] = [{ word, reason }, Date.now() + RETRY];
}

function messageIn(status) {
  try {
    return JSON.parse(status).message;
  } catch {
    return null;
  }
}

function span(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

function showAge() {
  const silence = { word: "no answer", reason: "The API server does not answer." };
  const trouble = failure ?? (Date.now() > staleAt ? silence : null);
  const last = asOf === null ? "" : ` The page shows the cluster as of ${new Date(asOf).toLocaleTimeString()}.`;
  const held = selectionIsBehind && !getSelection().isCollapsed ? "The selected text is kept as it was." : "";
  const [word, said] = trouble ? [trouble.word, trouble.reason + last] : [asOf === null ? "loading" : "live", held];
  age.textContent = asOf === null ? "· no data yet" : `· data ${span(Date.now() - asOf)} old`;
  if (state.textContent === word && notice.textContent === said) return;
  [state.textContent, notice.textContent, notice.hidden] = [word, said, !said];
  bar.classList.toggle("stale", Boolean(trouble));
  document.title = trouble ? `${word} · schedlab` : title;
}

function tick() {
  if (Date.now() >= due) ask();
  showAge();
}

const first = document.getElementById("first");
if (first.content.querySelector("main")) {
  show(first.content);
  asOf = performance.timeOrigin;
}
first.remove();
setInterval(tick, 200);
document.addEventListener("visibilitychange", tick); // a browser slows the timers of a hidden page
tick();
