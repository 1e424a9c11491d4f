// One photo's card: what it shows, and what its buttons do.

import { byId, counted, element, keepingView, setText, toast } from "./dom.js";
import { isTapOnObject, placePins, showObjects, tie } from "./objects.js";
import { post, urlOf } from "./server.js";

const STATES = new Map([[true, "Reviewed"], [false, "Draft"], [null, "Saved earlier"]]);
let made = 0;

export class Card {
  /** `page` has the album's id, `isWaiting(photo)`, `changed(photo)`, `retry` and `setRemoved`. */
  constructor(photo, page) {
    Object.assign(this, { photo, page, problem: "", editing: false });
    this.node = byId("card").content.firstElementChild.cloneNode(true);
    this.input = this.part("textarea");
    this.part(".name").id = `name-${++made}`;
    this.node.setAttribute("aria-labelledby", `name-${made}`);
    this.listenToButtons();
    this.listenToEditor();
    const image = this.part("img");
    image.onload = () => {
      this.part(".photo").style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
      this.node.classList.add("pictured");
      placePins(this.node);
    };
    image.onerror = () => image.removeAttribute("src"); // So that a retry asks again.
    this.show();
  }

  part(selector) {
    return this.node.querySelector(selector);
  }

  /** Where the browser keeps what is typed until it is saved. */
  get typedKey() {
    return `lil-tf ${this.page.album} ${this.photo.name}`;
  }

  listenToButtons() {
    const { photo, page } = this;
    const actions = {
      ".accept": () => this.save(photo.text, photo.text, !photo.reviewed),
      ".edit": () => this.edit(),
      ".copy": () => this.copy(),
      ".use": () => this.useSuggestion(),
      ".retry": () => (this.node.focus(), page.retry([photo])),
      ".remove": () => page.setRemoved(photo, true),
      ".restore": () => page.setRemoved(photo, false),
      ".cancel": () => this.stopEditing(),
      ".caption": (event) => isTapOnObject(event) || String(getSelection()) || this.edit(),
    };
    for (const [selector, action] of Object.entries(actions)) {
      this.part(selector).addEventListener("click", action);
    }
  }

  listenToEditor() {
    const form = this.part(".editor");
    form.addEventListener("submit", (event) => (event.preventDefault(), this.saveTyped()));
    form.addEventListener("focusout", (event) => {
      if (!this.editing || form.contains(event.relatedTarget) || !document.hasFocus()) return;
      if (this.input.value.trim() === this.was) this.stopEditing(false);
      else this.saveTyped();
    });
    // Safari gives a clicked button no focus, so Cancel would look like leaving, and save.
    form.querySelector(".actions").addEventListener("mousedown", (event) => event.preventDefault());
    this.input.addEventListener("input", () => {
      localStorage.setItem(this.typedKey, JSON.stringify([this.input.value, this.was]));
      this.fitEditor();
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing) return;
      if (event.key === "Escape") this.stopEditing();
      if (event.key === "Enter" && !event.shiftKey) event.preventDefault(), this.saveTyped();
    });
  }

  /** Opens the editor again on what was being typed before a reload. */
  resumeEditing() {
    const typed = JSON.parse(localStorage.getItem(this.typedKey));
    if (typed) this.openEditor(...typed);
  }

  edit() {
    if (this.photo.text === null || this.photo.removed) return;
    this.openEditor(this.photo.text, this.photo.text);
    this.input.focus();
  }

  openEditor(text, was) {
    Object.assign(this, { editing: true, was });
    this.input.value = text;
    this.show();
    this.fitEditor();
  }

  fitEditor() {
    this.input.style.height = 0;
    this.input.style.height = `${this.input.scrollHeight}px`;
  }

  stopEditing(refocus = this.part(".editor").contains(document.activeElement)) {
    Object.assign(this, { editing: false, problem: "" });
    localStorage.removeItem(this.typedKey);
    this.show();
    if (refocus) this.part(".edit").focus({ preventScroll: true });
  }

  async saveTyped() {
    const typed = this.input.value;
    const saved = await this.save(typed.trim(), this.was, true);
    this.was = this.photo.text; // After a warning of another's change, a second save replaces it.
    if (saved && this.input.value === typed) this.stopEditing();
  }

  async save(text, was, reviewed) {
    this.problem = await post("review", this.photo, { text, was, reviewed })
      .then(() => "", (error) => `Not saved: ${error.message}`);
    this.page.changed(this.photo);
    if (this.problem && !this.node.isConnected) toast(this.problem);
    return !this.problem;
  }

  async useSuggestion() {
    const { text, seen, reviewed } = this.photo;
    this.part(".edit").focus();
    if (await this.save(seen.text, text, true) && reviewed !== false) {
      toast("Replaced the caption", () => this.save(text, seen.text, true));
    }
  }

  async copy() {
    try {
      await navigator.clipboard.writeText(this.photo.text);
      toast("Copied");
    } catch { // Browsers offer the clipboard on localhost only.
      getSelection().selectAllChildren(this.part(".caption"));
      toast("Selected: now copy it with the keyboard or the menu");
    }
  }

  show() {
    keepingView(() => {
      this.showControls();
      this.showCaption();
      this.showPhoto();
    });
  }

  showControls() {
    const { name, text, confidence, reviewed, removed, error, file, seen } = this.photo;
    const captioned = text !== null;
    const open = captioned && !removed;
    const shown = {
      ".caption": !this.editing && (captioned || !error),
      ".editor": this.editing,
      ".main": !this.editing,
      ".confidence": confidence !== null,
      ".state": captioned,
      ".accept": open,
      ".edit": open,
      ".copy": captioned,
      ".retry": error && !removed,
      ".remove": !removed && (!file || error),
      ".restore": removed,
      ".suggestion": open && seen?.text && seen.text !== text,
      ".no-objects": seen?.objects.length === 0,
      ".found": seen?.objects.length > 0,
    };
    for (const [selector, wanted] of Object.entries(shown)) this.part(selector).hidden = !wanted;
    this.node.classList.toggle("described", captioned);
    this.node.classList.toggle("failed", Boolean(error));
    this.node.classList.toggle("reviewed", reviewed === true);
    this.node.ariaBusy = this.page.isWaiting(this.photo) ? "true" : null;
    this.part(".accept").ariaPressed = reviewed === true;
    this.part(".confidence").style.setProperty("--share", confidence ?? 0);
    const texts = {
      ".name": name,
      ".state": STATES.get(reviewed),
      ".confidence": `${Math.round(100 * confidence)}% confidence`,
      ".problem": this.problem || error || "",
      ".suggestion q": seen?.text ?? "",
      ".found summary": counted(seen?.objects.length ?? 0, "object"),
    };
    for (const [selector, content] of Object.entries(texts)) setText(this.part(selector), content);
  }

  showCaption() {
    const { text, seen, removed } = this.photo;
    const words = seen?.text === text ? seen.words.filter((word) => word.object !== null) : [];
    const content = JSON.stringify([text, words, removed]);
    if (content === this.shownCaption) return; // A word in it may have the focus.
    this.shownCaption = content;
    const letters = [...(text ?? (removed ? "No caption" : "Waiting for a caption…"))];
    const parts = [];
    let end = 0;
    for (const word of words) { // `start` counts code points, as `letters` does.
      parts.push(letters.slice(end, word.start).join(""));
      parts.push(tie(element("span", "word", word.text), word.object));
      end = word.start + [...word.text].length;
    }
    this.part(".caption").replaceChildren(...parts, letters.slice(end).join(""));
  }

  showPhoto() {
    const { name, text, file, seen, error } = this.photo;
    const image = this.part("img");
    if (!file && !error && !image.src) image.src = urlOf("photos/preview", { name });
    image.alt = text ?? "";
    const objects = JSON.stringify(seen?.objects ?? []);
    if (objects !== this.shownObjects) showObjects(this.node, seen?.objects ?? []);
    this.shownObjects = objects;
  }
}
