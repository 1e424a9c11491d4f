// Opens the album, and ties the page's parts together.

import { album } from "./album.js";
import { byId, counted, element, keepingView, setText, toast } from "./dom.js";
import { listenForDownloads } from "./downloads.js";
import { recallActions, undo } from "./history.js";
import { ignoreSecondClicks, listenToKeys } from "./keys.js";
import { List } from "./list.js";
import { placePins } from "./objects.js";
import { listenToFinder } from "./replace.js";
import { accept, showRefusals } from "./saving.js";
import { listenToSearch } from "./search.js";
import { isSaving } from "./server.js";
import { add, isOlderDraft, isWaiting, look, progress, retry, rewrite, startWork } from "./work.js";

const list = new List();

function showStanding() {
  const kept = album.photos.filter((photo) => !photo.removed);
  const [waiting, reviewed, failed] = [isWaiting, (photo) => photo.reviewed, (photo) => photo.error || photo.unreadable]
    .map((test) => kept.filter(test).length);
  if (!waiting) progress.finished = 0;
  const { finished } = progress;
  const [at, total] = [finished + 1, finished + waiting].map((number) => number.toLocaleString("en"));
  const parts = [counted(kept.length, "photo"), `${reviewed.toLocaleString("en")} reviewed`];
  setText(byId("summary"), [...parts, ...(failed ? [`${failed} failed`] : [])].join(" · "));
  setText(byId("count"), waiting ? `Captioning ${at} of ${total}` : "");
  Object.assign(document.querySelector("progress"), { max: finished + waiting || 1, value: finished });
  byId("working").hidden = !waiting;
  byId("retry-all").hidden = kept.filter((photo) => photo.error).length < 2;
  byId("redo").hidden = !kept.some(isOlderDraft);
  byId("refresh").hidden = !list.isOutdated();
  document.body.classList.toggle("empty", !album.photos.length);
}

function showChanges(photos) {
  photos.forEach((photo) => list.cards.get(photo)?.show());
  keepingView(showStanding);
  showRefusals((photo) => {
    list.goTo(photo);
    const { editor } = list.cards.get(photo);
    if (!editor.isOpen) editor.resume();
  });
  list.showTicks();
  list.remember();
}

function listenForFiles() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const take = (files) => opened.then(() => add(files));
  byId("files").addEventListener("change", ({ target }) => {
    take([...target.files]);
    target.value = ""; // So that the same file can be chosen again.
    target.blur();
  });
  document.addEventListener("dragover", (event) => {
    if (hasFiles(event)) event.preventDefault(), document.body.classList.add("dragging");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  document.addEventListener("drop", (event) => {
    document.body.classList.remove("dragging");
    if (hasFiles(event)) event.preventDefault(), take([...event.dataTransfer.files]);
  });
  addEventListener("beforeunload", (event) => {
    if (isSaving() || album.photos.some((photo) => photo.file && !photo.error)) event.preventDefault();
  });
}

function listenToTools() {
  const actions = {
    "retry-all": () => retry(album.photos.filter((photo) => photo.error)),
    redo() {
      const drafts = album.photos.filter(isOlderDraft);
      rewrite(`rewrite ${counted(drafts.length, "draft")}`, drafts);
      toast(`Rewriting ${counted(drafts.length, "draft")}. Reviewed captions stay`, { Undo: actions.undo });
    },
    async undo() {
      const photos = await undo();
      list.settle(photos);
      const first = list.photos.find((photo) => photos.includes(photo));
      if (first && (photos.length === 1 || list.isGrid)) list.goTo(first);
    },
    grid() {
      list.setGrid(!list.isGrid);
      if (list.current) list.goTo(list.current);
      list.cards.forEach((card) => placePins(card.node));
      album.changed();
    },
    async "accept-all"() {
      const photos = list.ticked();
      const saved = await accept(photos);
      toast(`Accepted ${counted(saved.length, "photo")}`, saved.length && { Undo: actions.undo });
      if (saved.length === photos.length && list.cards.has(photos[0])) list.turn(1);
    },
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  // After a click, the keys go back to the photos.
  document.addEventListener("click", ({ target, detail }) => {
    if (detail && target.closest("#tools, #pages, footer")) target.closest("button")?.blur();
  });
  addEventListener("resize", () => list.cards.forEach((card) => placePins(card.node)));
}

async function open() {
  try {
    await look();
  } catch (error) {
    byId("cards").before(element("p", "problem", error.message));
    return;
  }
  document.body.classList.remove("loading");
  album.onChange(showChanges);
  startWork(list);
  recallActions();
  listenToKeys(list);
  listenToFinder(list);
  listenToSearch(list);
  listenForDownloads();
  list.open();
}

history.scrollRestoration = "manual"; // The cards come after the browser has tried.
const opened = open();
ignoreSecondClicks();
listenForFiles();
listenToTools();
