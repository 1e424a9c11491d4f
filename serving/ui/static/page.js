"use strict";

// Names, captions and reasons enter the page as text only, never as markup.

const picker = document.getElementById("files");
const captionsOf = new WeakMap();
let queue = Promise.resolve();

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** Gives a node its object's colour, and makes it light up with the object's other nodes. */
function tie(node, index) {
  node.dataset.object = index;
  node.style.setProperty("--hue", (215 + 137.5 * index) % 360); // Neighbours differ the most.
  node.tabIndex = 0;
  return node;
}

function light(target) {
  const source = target?.closest("[data-object]");
  document.querySelectorAll(".lit").forEach((node) => node.classList.remove("lit"));
  source?.closest(".card").querySelectorAll(`[data-object="${source.dataset.object}"]`)
    .forEach((node) => node.classList.add("lit"));
}

function showCaption(card) {
  const { text, words } = captionsOf.get(card)[document.querySelector("#lengths :checked").value];
  const parts = [];
  let end = 0;
  for (const word of words) {
    const start = text.indexOf(word.text, end); // Not every script puts spaces between words.
    const node = element("span", "word", word.text);
    parts.push(text.slice(end, start), word.object === null ? node : tie(node, word.object));
    end = start + word.text.length;
  }
  card.querySelector(".caption").replaceChildren(...parts);
  card.querySelector("img").alt = text;
}

function showObject(card, { label, score, box: [left, top, right, bottom], phrase }, index) {
  const number = () => element("span", "number", index + 1);
  const box = tie(element("div", "box", number()), index);
  box.removeAttribute("tabindex"); // The keyboard reaches it through its row.
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((part) => `${100 * part}%`).join(" ");
  box.style.zIndex = Math.round(1000 * (1 - (right - left) * (bottom - top))); // Small ones on top.
  card.querySelector(".photo").append(box);
  const detection = element("span", "label", `${label} ${Math.round(100 * score)}%`);
  const row = element("li", "", number(), element("span", "phrase", phrase), detection);
  card.querySelector(".objects").append(tie(row, index));
}

async function describe(file) {
  if (file.size > Number(picker.dataset.maxBytes)) throw new Error(picker.dataset.tooLarge);
  const body = await file.arrayBuffer().catch(() => {
    throw new Error("cannot be read: if it is a folder, drop the photos inside it");
  });
  const response = await fetch("describe", { method: "POST", body }).catch(() => {
    throw new Error("no answer: is lil-tf ui still running?");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

async function fill(card, file) {
  try {
    const { preview, objects, captions } = await describe(file);
    card.querySelector("img").src = preview;
    objects.forEach((object, index) => showObject(card, object, index));
    captionsOf.set(card, captions);
    showCaption(card);
    card.classList.add("described");
  } catch (error) {
    card.querySelector(".caption").textContent = error.message;
    card.classList.add("failed");
  }
  card.removeAttribute("aria-busy");
}

function add(files) {
  const cards = [...files].map((file) => {
    const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
    card.querySelector(".name").textContent = file.name;
    queue = queue.then(() => fill(card, file));
    return card;
  });
  document.getElementById("cards").prepend(...cards);
}

picker.addEventListener("change", () => {
  add(picker.files);
  picker.value = ""; // So that the same file can be chosen again.
});
document.getElementById("lengths").addEventListener("change", () => {
  document.querySelectorAll(".described").forEach(showCaption);
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  add(event.dataTransfer.files);
});
document.addEventListener("pointerover", (event) => light(event.target));
document.addEventListener("focusin", (event) => light(event.target));
document.addEventListener("focusout", () => light(null));
