"use strict";
// Brings the page's elements in line with newer ones, and touches only what differs.

let selectionIsBehind = false; // an update has left some selected text as it was

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

// Returns the children by key. Those that share a key, or have none, are told apart by their order.
function childrenByKey(parent) {
  const children = new Map();
  const seen = new Map();
  for (const child of parent.childNodes) {
    const key = `${child.nodeName} ${child.dataset?.key ?? ""}`;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    children.set(`${seen.get(key)} ${key}`, child);
  }
  return children;
}

function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data === wanted.data) return;
    if (isSelected(node)) selectionIsBehind = true;
    else node.data = wanted.data;
    return;
  }
  if (node.classList.contains("gone")) node.classList.remove("gone");
  for (const { name, value } of wanted.attributes) {
    if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  if (node.nodeName !== "FIGURE") updateChildren(node, wanted); // a figure's children are Plotly's
}

function updateChildren(parent, wantedParent) {
  const [present, wanted] = [childrenByKey(parent), childrenByKey(wantedParent)];
  for (const [key, child] of present) {
    if (wanted.has(key)) continue;
    if (isSelected(child)) {
      child.classList?.add("gone");
      selectionIsBehind = true;
    } else child.remove();
  }
  let next = parent.firstChild;
  for (const [key, newer] of wanted) {
    const child = present.get(key);
    if (child) update(child, newer);
    while (next !== child && next?.classList?.contains("gone")) next = next.nextSibling;
    // Moving a node would clear a selection in it, so the others move around a selected node.
    if (child && (child === next || isSelected(child))) next = child.nextSibling;
    else parent.insertBefore(child ?? newer, next);
  }
}

// Runs `change`, and then scrolls so that what the reader was looking at is where it was.
function keepingPlace(change) {
  const top = document.getElementById("bar").getBoundingClientRect().bottom;
  const landmarks = [];
  for (const element of scrollY ? document.querySelectorAll("main :is(h2, summary, tr, li, figure)") : []) {
    if (element.closest("details:not([open]) table")) continue;
    const box = element.getBoundingClientRect();
    if (box.height && box.bottom > top) landmarks.push({ element, top: box.top, after: element.nextSibling });
  }
  const selected = landmarks.filter(({ element, top }) => top < innerHeight && isSelected(element));
  change();
  // A row that has moved within its table would take the page with it.
  const stayed = ({ element, after }) => element.isConnected && (element.nodeName !== "TR" || element.nextSibling === after);
  const landmark = selected.find(({ element }) => element.isConnected) ?? landmarks.find(stayed);
  const shift = landmark ? landmark.element.getBoundingClientRect().top - landmark.top : 0;
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
}
