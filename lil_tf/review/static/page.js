// The album, and the work on it: photos are sent and described one at a time, those in view first.

import { byId, counted, element, isOnScreen, keepingView, setText, toast } from "./dom.js";
import { List } from "./list.js";
import { placePins } from "./objects.js";
import { ask, post, upload } from "./server.js";

const page = { album: "", photos: [], isWaiting, changed, retry, setRemoved };
const list = new List(page);
let finished = 0; // Since the page was last idle.

const chosenLength = () => document.querySelector("#lengths :checked").value;
const isLive = (photo) => !photo.removed && !photo.error;
const isOlderDraft = (photo) => isLive(photo) && photo.reviewed === false && !photo.length && !photo.redo;

/** A change of length rewrites the drafts of this sitting. Older ones wait to be asked. */
function wantsNewDraft(photo) {
  return photo.reviewed === false && Boolean(photo.redo || (photo.length && photo.length !== chosenLength()));
}

function isWaiting(photo) {
  return isLive(photo) && ((photo.text === null && !photo.seen) || wantsNewDraft(photo));
}

function nextToDescribe() {
  const isReady = (photo) => isLive(photo) && !photo.file;
  const isDue = (photo) => isReady(photo) && isWaiting(photo);
  const inView = [...list.cards.values()].filter((card) => isOnScreen(card.node)).map((card) => card.photo);
  return inView.find(isDue)
    ?? inView.find((photo) => isReady(photo) && photo.seen?.length !== chosenLength())
    ?? [...list.cards.keys()].find(isDue)
    ?? page.photos.find(isDue);
}

async function describe(photo) {
  const fields = { length: chosenLength(), replace: wantsNewDraft(photo) };
  const counts = isWaiting(photo);
  try {
    photo.seen = (await post("describe", photo, fields)).seen;
    if (fields.replace) photo.redo = false;
  } catch (error) {
    photo.error = error.message;
  }
  if (counts && !isWaiting(photo)) finished++;
}

async function send(photo) {
  try {
    await upload(photo);
  } catch (error) {
    photo.error = error.message;
    finished++;
  }
  const twin = page.photos.find((other) => other !== photo && other.name === photo.name && !other.file);
  if (twin && !photo.file) forget(twin);
}

/** Returns a function that starts working through the photos that `next` gives, unless it is. */
function worker(next, work) {
  let busy = false;
  return async () => {
    if (busy) return;
    busy = true;
    for (let photo; (photo = next());) {
      await work(photo);
      changed(photo);
    }
    busy = false;
  };
}

const startSending = worker(() => page.photos.find((photo) => photo.file && !photo.error), send);
const startDescribing = worker(nextToDescribe, describe);

function changed(...photos) {
  photos.forEach((photo) => list.cards.get(photo)?.show());
  keepingView(showStanding);
  startSending();
  startDescribing();
}

function showStanding() {
  const kept = page.photos.filter((photo) => !photo.removed);
  const [waiting, reviewed, failed] = [isWaiting, (photo) => photo.reviewed, (photo) => photo.error]
    .map((test) => kept.filter(test).length);
  if (!waiting) finished = 0;
  const [at, total] = [finished + 1, finished + waiting].map((number) => number.toLocaleString("en"));
  const parts = [counted(kept.length, "photo"), `${reviewed.toLocaleString("en")} reviewed`];
  setText(byId("summary"), [...parts, ...(failed ? [`${failed} failed`] : [])].join(" · "));
  setText(byId("count"), waiting ? `Captioning ${at} of ${total}` : "");
  Object.assign(document.querySelector("progress"), { max: finished + waiting || 1, value: finished });
  byId("working").hidden = !waiting;
  byId("retry-all").hidden = failed < 2;
  byId("redo").hidden = !kept.some(isOlderDraft);
  byId("refresh").hidden = !list.isOutdated();
  document.body.classList.toggle("empty", !page.photos.length);
}

function retry(photos) {
  photos.forEach((photo) => (photo.error = null));
  changed(...photos);
}

function forget(photo) {
  page.photos = page.photos.filter((other) => other !== photo);
  list.drop(photo);
}

async function setRemoved(photo, removed) {
  if (photo.file) return forget(photo);
  const save = (removed) => post("remove", photo, { removed }).catch((error) => void toast(error.message));
  if (!(await save(removed))) return;
  const putBack = list.drop(photo);
  toast(`${removed ? "Removed" : "Restored"} ${photo.name}`, async () => (await save(!removed)) && putBack());
}

async function add(files) {
  if (!files.length) return;
  await opened;
  const first = page.photos.reduce((least, photo) => Math.min(least, photo.rank), 0) - files.length;
  const blank = { text: null, confidence: null, reviewed: null, removed: false };
  page.photos.unshift(...files.map((file, at) => ({ ...blank, name: file.name, file, rank: first + at })));
  byId("show").value = "all";
  byId("sort").value = "added";
  list.arrange();
  list.bringIntoView();
}

function listenForFiles() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  byId("files").addEventListener("change", ({ target }) => {
    add([...target.files]);
    target.value = ""; // So that the same file can be chosen again.
  });
  document.addEventListener("dragover", (event) => {
    if (hasFiles(event)) event.preventDefault(), document.body.classList.add("dragging");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  document.addEventListener("drop", (event) => {
    document.body.classList.remove("dragging");
    if (hasFiles(event)) event.preventDefault(), add([...event.dataTransfer.files]);
  });
  addEventListener("beforeunload", (event) => {
    if (page.photos.some((photo) => photo.file && !photo.error)) event.preventDefault();
  });
}

function listenToTools() {
  byId("lengths").addEventListener("change", () => changed(...list.cards.keys()));
  byId("retry-all").addEventListener("click", () => retry(page.photos.filter((photo) => photo.error)));
  byId("redo").addEventListener("click", () => {
    const drafts = page.photos.filter(isOlderDraft);
    if (!confirm(`Replace ${counted(drafts.length, "draft")}? Reviewed captions stay.`)) return;
    drafts.forEach((photo) => (photo.redo = true));
    changed(...drafts);
  });
  const menu = byId("downloads");
  document.addEventListener("click", ({ target }) => menu.firstElementChild.contains(target) || (menu.open = false));
  menu.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") menu.open = false, menu.firstElementChild.focus();
  });
  addEventListener("scroll", startDescribing, { passive: true });
  addEventListener("resize", () => list.cards.forEach((card) => placePins(card.node)));
}

async function open() {
  try {
    const { album, length, photos } = await ask("photos");
    Object.assign(page, { album, photos });
    document.querySelectorAll("#lengths input").forEach((radio) => radio.value === length && (radio.checked = true));
    document.body.classList.remove("loading");
    list.arrange(list.number);
    scrollTo(0, Number(sessionStorage.getItem(location.search + album)));
    addEventListener("pagehide", () => sessionStorage.setItem(location.search + album, scrollY));
  } catch (error) {
    byId("cards").before(element("p", "problem", error.message));
  }
}

history.scrollRestoration = "manual"; // The cards come after the browser has tried.
const opened = open();
listenForFiles();
listenToTools();
