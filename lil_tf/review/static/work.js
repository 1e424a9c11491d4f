// The work on the album: photos are sent and described one at a time, those in view first.

import { album } from "./album.js";
import { byId, counted, isOnScreen, warn } from "./dom.js";
import { begin, record } from "./history.js";
import { attempt } from "./saving.js";
import { ask, post, upload } from "./server.js";

const IS_TEXT = /\.(txt|caption)$/i;
const LOOK_EVERY = 4000; // Milliseconds, or longer in a folder that is slow to list.

export const progress = { finished: 0 }; // Since the page was last idle.
let list, rewriting, describing, lastLength;

const chosenLength = () => document.querySelector("#lengths :checked").value;
const isLive = (photo) => !photo.removed && !photo.error && !photo.unreadable;
export const isOlderDraft = (photo) => isLive(photo) && photo.reviewed === false && !photo.length && !photo.redo;

const wantsNewDraft = (photo) => photo.reviewed === false && Boolean(photo.redo);

export function isWaiting(photo) {
  return isLive(photo) && ((photo.text === null && !photo.seen) || wantsNewDraft(photo));
}

function nextToDescribe() {
  const isReady = (photo) => isLive(photo) && !photo.file && !photo.textFile;
  const isDue = (photo) => isReady(photo) && isWaiting(photo);
  const inView = [...list.cards.values()].filter((card) => isOnScreen(card.node)).map((card) => card.photo);
  return inView.find(isDue)
    ?? inView.find((photo) => !list.isGrid && isReady(photo) && photo.seen?.length !== chosenLength())
    ?? [...list.cards.keys()].find(isDue)
    ?? album.photos.find(isDue);
}

async function describe(photo) {
  const fields = { length: chosenLength(), replace: wantsNewDraft(photo) };
  const [counts, action] = [isWaiting(photo), photo.redo];
  try {
    const { seen, outcomes } = await post("describe", fields, photo);
    if (outcomes[0].refusal) throw new Error(outcomes[0].refusal);
    photo.seen = seen;
    if (fields.replace) record(action, outcomes);
    if (photo.redo === action) photo.redo = null;
    if (photo.length && photo.length !== chosenLength()) photo.redo ??= rewriting;
  } catch (error) {
    photo.error = error.message;
  }
  if (counts && !isWaiting(photo)) progress.finished++;
}

async function send(photo) {
  try {
    const { outcomes } = await upload("photos", photo.file, { name: photo.name, rank: photo.rank });
    const entry = outcomes[0].photo;
    if (album.byName.has(entry.name)) forget(album.byName.get(entry.name));
    else photo.adding.added.push(entry.name);
    album.byName.set(entry.name, Object.assign(photo, { ...entry, textFile: photo.textFile, file: null }));
    if (photo.textFile) await sendText(photo, photo.textFile);
  } catch (error) {
    photo.error = error.message;
    progress.finished++;
  }
}

async function sendText(photo, file) {
  const query = { name: photo.name, file: file.name, ...(photo.text !== null && { was: photo.text }) };
  await attempt(`add ${file.name}`, [photo], async () => (await upload("photos/sidecar", file, query)).outcomes);
  photo.textFile = null;
}

/** Returns a function that starts working through the photos that `next` gives, unless it is. */
function worker(next, work) {
  let busy = false;
  return async () => {
    if (busy) return;
    busy = true;
    for (let photo; (photo = next());) {
      await work(photo);
      album.changed([photo]);
    }
    busy = false;
  };
}

const startSending = worker(() => album.photos.find((photo) => photo.file && !photo.error), send);
const startDescribing = worker(nextToDescribe, (photo) => (describing = describe(photo)));

export function retry(photos) {
  photos.forEach((photo) => (photo.error = null));
  album.changed(photos);
}

export function forget(photo) {
  album.photos = album.photos.filter((other) => other !== photo);
  if (album.byName.get(photo.name) === photo) album.byName.delete(photo.name);
  list.drop(photo);
}

export function rewrite(name, drafts, stopped) {
  const action = begin(name, {
    async stop() {
      stopped?.();
      rewriting = null;
      album.photos.forEach((photo) => photo.redo === action && (photo.redo = null));
      await describing; // Its step belongs to this action too.
      album.changed(drafts);
    },
  });
  drafts.forEach((photo) => (photo.redo = action));
  album.changed([...list.cards.keys()]);
  return action;
}

function chooseLength(length) {
  lastLength = length;
  document.querySelectorAll("#lengths input").forEach((radio) => radio.value === length && (radio.checked = true));
}

/** A .txt or .caption file goes to the photo of its name, dropped with it or there already. */
export function add(files) {
  const pictures = files.filter((file) => !IS_TEXT.test(file.name));
  const first = album.photos.reduce((least, photo) => Math.min(least, photo.rank), 0) - pictures.length;
  const adding = pictures.length && begin(`add ${counted(pictures.length, "photo")}`, { added: [] });
  const blank = { text: null, confidence: null, reviewed: null, removed: false, others: [], adding };
  const added = pictures.map((file, at) => ({ ...blank, name: file.name, file, rank: first + at }));
  const strays = files.filter((file) => IS_TEXT.test(file.name)).filter((file) => {
    const stem = file.name.replace(IS_TEXT, "");
    const fits = ({ name }) => [name, name.replace(/\.[^.]*$/, "")].includes(stem);
    const photo = added.find(fits) ?? album.photos.find(fits);
    if (photo?.file) photo.textFile = file;
    else if (photo) sendText(photo, file);
    return !photo;
  });
  warn("drop", strays.length && `No photo here has the name of ${strays.map((file) => file.name).join(", ")}`);
  if (!added.length) return;
  album.photos.unshift(...added);
  list.showAll();
}

/** Takes in what editors and other commands have done to the folder. */
export async function look() {
  const known = new Set(album.byName.values());
  const { album: id, length, photos } = await ask("photos");
  if (!album.id) chooseLength(length ?? chosenLength());
  album.id = id;
  if (album.photos.some((photo) => photo.file && !photo.error)) return; // It may be in the list already.
  const added = photos.filter((entry) => !known.delete(album.update(entry)) && !album.byName.has(entry.name));
  added.forEach((photo) => album.byName.set(photo.name, photo));
  album.photos = album.photos.concat(added);
  known.forEach((photo) => list.cards.get(photo)?.editor.isOpen || forget(photo));
  return added;
}

function keepLooking() {
  let [next, busy] = [0, false];
  const lookNow = async () => {
    if (busy || document.hidden) return;
    const start = performance.now();
    busy = true;
    try {
      list.append((await look()) ?? []);
      warn("folder", "");
    } catch (error) {
      warn("folder", error.message);
    }
    busy = false;
    next = performance.now() + 30 * (performance.now() - start);
    album.changed([...list.cards.keys()]);
  };
  addEventListener("focus", lookNow);
  addEventListener("keydown", () => (next = Math.max(next, performance.now() + LOOK_EVERY / 2)));
  setInterval(() => performance.now() > next && lookNow(), LOOK_EVERY);
}

export function startWork(shown) {
  list = shown;
  album.onChange(() => (startSending(), startDescribing()));
  addEventListener("scroll", startDescribing, { passive: true });
  // A change of length rewrites the drafts of this sitting. Older ones wait to be asked.
  byId("lengths").addEventListener("change", () => {
    const before = lastLength;
    const drafts = album.photos.filter((photo) => photo.reviewed === false && photo.length);
    lastLength = chosenLength();
    rewriting = rewrite("change the length", drafts, () => chooseLength(before));
  });
  keepLooking();
}
