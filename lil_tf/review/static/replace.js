// Find and replace, in the captions of every photo that the list has, on all of its pages.

import { album, isOpen } from "./album.js";
import { byId, counted, setText, toast } from "./dom.js";
import { save } from "./saving.js";

function pattern() {
  const words = byId("wanted").value.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  if (!words || byId("finder").hidden) return null;
  const source = byId("whole").checked ? `(?<![\\p{L}\\p{M}\\p{N}])${words}(?![\\p{L}\\p{M}\\p{N}])` : words;
  return new RegExp(source, byId("case").checked ? "gu" : "giu");
}

export function listenToFinder(list) {
  const matching = () => (pattern() ? list.chosen().filter(isOpen) : []);
  const count = () => {
    const [wanted, photos] = [pattern(), matching()];
    const matches = photos.reduce((sum, { text }) => sum + text.match(wanted).length, 0);
    setText(byId("matches"), wanted ? `${counted(matches, "time")} in ${counted(photos.length, "caption")}` : "");
    byId("replace-all").disabled = !matches;
  };
  const find = (arrange = true) => {
    const wanted = pattern();
    list.found = (photo) => !wanted || photo.text?.search(wanted) >= 0;
    if (arrange) list.arrange();
  };
  const setOpen = (open) => {
    const filtered = Boolean(pattern());
    byId("finder").hidden = !open;
    byId("find").ariaExpanded = open;
    find(filtered || Boolean(pattern()));
    if (open) byId("wanted").scrollIntoView({ block: "nearest" }), byId("wanted").select();
    else if (list.current) list.goTo(list.current);
  };

  album.onChange(count);
  byId("find").addEventListener("click", () => setOpen(true));
  byId("close-finder").addEventListener("click", () => setOpen(false));
  byId("finder").addEventListener("keydown", ({ key }) => key === "Escape" && setOpen(false));
  for (const id of ["wanted", "whole", "case"]) byId(id).addEventListener("input", () => find());
  byId("wanted").addEventListener("keydown", (event) => { // Enter here must not replace with nothing.
    if (event.key === "Enter") event.preventDefault(), byId("instead").focus();
  });
  byId("finder").addEventListener("submit", async (event) => {
    event.preventDefault();
    const [wanted, instead] = [pattern(), byId("instead").value];
    const replaced = (text) => {
      const result = text.replace(wanted, () => instead);
      return (instead ? result : result.replace(/ {2,}/g, " ")).trim();
    };
    const all = matching().map((photo) => ({ photo, text: replaced(photo.text), reviewed: false }));
    const changes = all.filter(({ photo, text }) => text && text !== photo.text);
    const emptied = all.filter(({ text }) => !text).length;
    byId("replace-all").disabled = true;
    const saved = await save(`replace “${byId("wanted").value}”`, changes);
    const kept = emptied ? `. ${counted(emptied, "caption")} would be empty, and stayed` : "";
    toast(`Replaced in ${counted(saved.length, "caption")}${kept}`, saved.length && { Undo: () => byId("undo").click() });
  });
}
