// A person's changes. One that is refused leaves a warning in view, wherever its card is.

import { album } from "./album.js";
import { counted, warn } from "./dom.js";
import { act } from "./history.js";
import { post } from "./server.js";

/** `changes` are `{photo, text, was, reviewed}`. Returns the photos that were saved. */
export async function save(name, changes) {
  const photos = changes.map(({ photo }) => photo);
  const captions = changes.map(({ photo, text, was = photo.text, reviewed = true }) => (
    { name: photo.name, fingerprint: photo.fingerprint, text, was, reviewed }
  ));
  return attempt(name, photos, async () => (await post("save", { captions })).outcomes);
}

export function accept(photos) {
  const name = `accept ${photos.length === 1 ? photos[0].name : counted(photos.length, "photo")}`;
  return save(name, photos.map((photo) => ({ photo, text: photo.text })));
}

export function setRemoved(photo, removed) {
  const name = `${removed ? "remove" : "restore"} ${photo.name}`;
  return attempt(name, [photo], async () => (await post("remove", { removed }, photo)).outcomes);
}

export async function attempt(name, photos, work) {
  const outcomes = await act(name, work).catch((error) => photos.map((photo) => ({ photo, refusal: error.message })));
  for (const { photo, refusal, overtaken } of outcomes) Object.assign(photo, { refusal, overtaken });
  album.changed(photos);
  return outcomes.filter(({ refusal }) => !refusal).map(({ photo }) => photo);
}

export function forgetRefusal(photo) {
  Object.assign(photo, { refusal: "", overtaken: false });
  album.changed([photo]);
}

export function showRefusals(goTo) {
  const refused = album.photos.filter((photo) => photo.refusal);
  const [first] = refused;
  const more = refused.length > 1 ? ` (and ${counted(refused.length - 1, "other")})` : "";
  warn("save", first && `${first.name} was not saved${more}: ${first.refusal}`, {
    Show: () => goTo(first),
    Dismiss: () => refused.forEach(forgetRefusal),
  });
}
