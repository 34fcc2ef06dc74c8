// Zoom and search for the flame graph. Frames are in the order of a depth-first walk.
"use strict";
const byId = id => document.getElementById(id);
const frames = Array.from(byId("frames").children, element => {
  const [start, samples, depth] = element.dataset.at.split(" ").map(Number);
  const tooltip = element.firstChild.textContent;
  return {element, start, samples, depth, tooltip, label: tooltip.split("\n")[0]};
});
const frameOf = new Map(frames.map(frame => [frame.element, frame]));
const frameAt = event => frameOf.get(event.target.closest("svg"));

function zoom(focus) {
  for (const frame of frames) {
    const left = Math.max(frame.start, focus.start);
    const width = (Math.min(frame.start + frame.samples, focus.start + focus.samples) - left) / focus.samples;
    const element = frame.element;
    element.style.display = width > 0 ? "" : "none";
    if (!(width > 0)) continue;
    element.classList.toggle("caller", frame.depth < focus.depth);
    element.setAttribute("x", (100 * (left - focus.start)) / focus.samples + "%");
    element.setAttribute("width", 100 * width + "%");
    element.lastChild.textContent = width >= 0.015 ? frame.label : "";
  }
}

function search(words) {
  let samples = 0;
  let countedUntil = 0;
  for (const frame of frames) {
    const matches = words !== "" && frame.depth > 0 && frame.label.toLowerCase().includes(words.toLowerCase());
    frame.element.classList.toggle("match", matches);
    if (matches && frame.start >= countedUntil) {
      samples += frame.samples;
      countedUntil = frame.start + frame.samples;
    }
  }
  const share = ((100 * samples) / (frames[0].samples || 1)).toFixed(2);
  byId("search").textContent = words ? `${words}: ${samples} samples, ${share}%` : "Search";
}

const ask = () => search(prompt("Mark the frames whose names contain") || "");
byId("search").addEventListener("click", ask);
byId("frames").addEventListener("click", event => zoom(frameAt(event)));
byId("frames").addEventListener("mouseover", event => {
  byId("details").textContent = frameAt(event).tooltip.replaceAll("\n", " | ");
});
addEventListener("keydown", event => {
  if (event.key === "/") {
    event.preventDefault();
    ask();
  } else if (event.key === "Escape") {
    zoom(frames[0]);
    search("");
  }
});
