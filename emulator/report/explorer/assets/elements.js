"use strict";
// Builds elements, addresses and figures. Text enters the page only as text nodes, so markup in a name stays text.

const PAGE_OF_ROWS = 100;

// `el("a.chip", {href}, "text")`. Children that are false or null are left out, and so are such attributes.
function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(Infinity)) {
    if (part === null || part === undefined || part === false) continue;
    if (part.constructor !== Object) element.append(part);
    else for (const [name, value] of Object.entries(part)) if (value || value === 0) element.setAttribute(name, value);
  }
  return element;
}

// A view is an object such as {pod: "default/web-0", run: "two-level"}, and its address is a query in the fragment.
function addressOf(view) {
  const encoded = (text) => encodeURIComponent(String(text).toWellFormed()).replaceAll("%2F", "/");
  const given = Object.entries(view).filter(([key, value]) => value != null && (key !== "run" || runs.size > 1));
  return `#${given.map(([key, value]) => (value === "" ? key : `${key}=${encoded(value)}`)).join("&")}`;
}

const viewAt = (address) => Object.fromEntries(new URLSearchParams(address.slice(1)));
const link = (view, ...parts) => el("a", { href: addressOf(view) }, ...parts);
const shortName = (name) => name.replace(/^default\//, "");
const subjectLink = (run, kind, name, text = shortName(name)) => link({ [kind]: name, run: run.name }, text);
const numberIn = (text) => (text && Number.isFinite(+text) ? +text : null);
const grouped = (number, digits = 0) => number.toLocaleString("en-US", { maximumFractionDigits: digits });
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const joined = (parts, between) => parts.filter(Boolean).flatMap((part, index) => (index ? [between, part] : [part]));
const moment = (time) => `${grouped(time, time < 1000 ? 3 : time < 100000 ? 1 : 0)} s`;
const percent = (share) => (share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`);

// A length of time, in the style of the stories' sentences.
function seconds(value) {
  if (value > 0 && value < 0.9995) return `${+(value * 1000).toPrecision(3)} ms`;
  return `${value < 100 ? +value.toPrecision(3) : grouped(value)} s`;
}

// Fills `list` with a page of items, and adds a button for the next page.
function paged(list, items, draw) {
  const button = el("button.more", { type: "button" });
  const showMore = () => {
    const shown = list.childElementCount;
    list.append(...items.slice(shown, shown + Math.max(PAGE_OF_ROWS, shown)).map(draw));
    button.textContent = `Show more of the other ${grouped(items.length - list.childElementCount)}`;
    button.hidden = list.childElementCount === items.length;
    return list.children[shown];
  };
  button.onclick = () => showMore().querySelector("a")?.focus({ preventScroll: true });
  showMore();
  return [list, button];
}
