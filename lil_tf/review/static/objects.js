// A photo's objects: their boxes, numbers and rows, and how they light up together.

import { element } from "./dom.js";

const PIN = 24; // A number's side and its gap, in pixels.

/** Gives a node its object's colour, and makes it light up with the object's other nodes. */
export function tie(node, index, focusable = true) {
  node.dataset.object = index;
  node.style.setProperty("--hue", (215 + 137.5 * index) % 360); // Neighbours differ the most.
  if (focusable) node.tabIndex = 0;
  return node;
}

export function showObjects(card, objects) {
  const number = (index) => element("span", "number", index + 1);
  const boxes = objects.map(({ box: [left, top, right, bottom] }, index) => {
    const box = tie(element("div", "box"), index, false);
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((part) => `${100 * part}%`).join(" ");
    box.style.zIndex = Math.round(1000 * (1 - (right - left) * (bottom - top))); // Small ones on top.
    return box;
  });
  const rows = objects.map(({ label, score, phrase }, index) => {
    const detection = element("span", "label", `${label} ${Math.round(100 * score)}%`);
    return tie(element("li", "", number(index), element("span", "phrase", phrase), detection), index);
  });
  card.querySelectorAll(".box").forEach((box) => box.remove());
  card.querySelector(".photo").append(...boxes);
  card.querySelector(".pins").replaceChildren(...objects.map((_, at) => tie(number(at), at, false)));
  card.querySelector(".objects").replaceChildren(...rows);
  placePins(card);
}

/** Puts each number at the free place nearest to its box's top left corner. */
export function placePins(card) {
  const stage = card.querySelector(".stage").getBoundingClientRect();
  const corners = [...card.querySelectorAll(".box")].map((box) => box.getBoundingClientRect());
  const taken = [];
  const isFree = ([x, y]) => x >= 0 && y >= 0 && x + PIN <= stage.width && y + PIN <= stage.height
    && taken.every(([left, top]) => Math.abs(left - x) >= PIN || Math.abs(top - y) >= PIN);
  card.querySelectorAll(".pins .number").forEach((pin, index) => {
    const x = Math.floor(Math.min(corners[index].left - stage.left, stage.width - PIN));
    const y = Math.floor(Math.min(corners[index].top - stage.top, stage.height - PIN));
    const place = STEPS.map(([across, down]) => [x + across, y + down]).find(isFree) ?? [x, y];
    taken.push(place);
    pin.style.translate = `${place[0]}px ${place[1]}px`;
  });
}

// Nearest first, and of two as near, the one that lies inside the box.
const OFFSETS = Array.from({ length: 21 }, (_, step) => (10 - step) * PIN / 2);
const STEPS = OFFSETS.flatMap((across) => OFFSETS.map((down) => [across, down]))
  .sort((one, other) => Math.hypot(...one) - Math.hypot(...other));

let source = null;

function light(target) {
  source = target?.closest?.("[data-object]") ?? null;
  document.querySelectorAll(".lit").forEach((node) => node.classList.remove("lit"));
  source?.closest(".card").querySelectorAll(`[data-object="${source.dataset.object}"]`)
    .forEach((node) => node.classList.add("lit"));
}

// Only a pointer that really moves takes over, not one that the page scrolls under.
let pointer = "";
document.addEventListener("pointermove", (event) => {
  const place = `${event.screenX} ${event.screenY}`;
  if (event.pointerType !== "touch" && place !== pointer) light(event.target);
  pointer = place;
});
document.documentElement.addEventListener("mouseleave", () => {
  if (source !== document.activeElement && !tap) light(null);
});
document.addEventListener("focusin", (event) => light(event.target));
document.addEventListener("focusout", () => light(null));

// A finger cannot hover: one tap lights an object, and a second puts it out.
let tap = null;
document.addEventListener("pointerdown", (event) => {
  tap = event.pointerType === "touch" ? { litBefore: source } : null;
});
document.addEventListener("click", (event) => {
  if (tap) light(event.target.closest("[data-object]") === tap.litBefore ? null : event.target);
});

export const isTapOnObject = (event) => Boolean(tap && event.target.closest("[data-object]"));
