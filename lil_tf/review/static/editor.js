// The box in which a caption is typed. What is typed outlasts a reload, until it is saved.

import { album } from "./album.js";
import { forgetRefusal, save } from "./saving.js";

export class Editor {
  constructor(card) {
    Object.assign(this, { card, photo: card.photo, isOpen: false });
    this.form = card.part(".editor");
    this.input = card.part("textarea");
    this.form.addEventListener("submit", (event) => (event.preventDefault(), this.save()));
    card.part(".cancel").addEventListener("click", () => this.close());
    card.part(".overrule").addEventListener("click", () => ((this.was = this.photo.text), this.save()));
    this.form.addEventListener("focusout", (event) => {
      if (!this.isOpen || this.form.contains(event.relatedTarget) || !document.hasFocus()) return;
      if (this.input.value.trim() === (this.was ?? "")) this.close(false);
      else if (!this.photo.overtaken) this.save();
    });
    // Safari gives a clicked button no focus, so Cancel would look like leaving, and save.
    this.form.querySelector(".actions").addEventListener("mousedown", (event) => event.preventDefault());
    this.input.addEventListener("input", () => (this.keep(), this.fit()));
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing) return;
      if (event.key === "Escape") this.close();
      if (event.key === "Enter" && !event.shiftKey) event.preventDefault(), this.save();
    });
  }

  get key() {
    return `lil-tf ${album.id} ${this.photo.name}`;
  }

  /** The tab's own copy is safe from other tabs, and the browser's outlasts the tab. */
  keep() {
    const typed = JSON.stringify([this.input.value, this.was]);
    [sessionStorage, localStorage].forEach((storage) => storage.setItem(this.key, typed));
  }

  resume() {
    const typed = JSON.parse(sessionStorage.getItem(this.key) ?? localStorage.getItem(this.key));
    if (typed) this.open(...typed), this.keep();
  }

  open(text = this.photo.text ?? "", was = this.photo.text) {
    Object.assign(this, { isOpen: true, was });
    this.input.value = text;
    this.card.show();
    this.fit();
  }

  fit() {
    this.input.style.height = 0;
    this.input.style.height = `${this.input.scrollHeight}px`;
  }

  close(refocus = this.form.contains(document.activeElement)) {
    this.isOpen = false;
    if (localStorage.getItem(this.key) === sessionStorage.getItem(this.key)) localStorage.removeItem(this.key);
    sessionStorage.removeItem(this.key);
    forgetRefusal(this.photo);
    this.card.show();
    if (refocus) this.card.node.focus({ preventScroll: true });
  }

  /** It closes at once, so that the next key is not typed into it, and opens again on a refusal. */
  async save() {
    const { photo, was } = this;
    const typed = this.input.value;
    const hadFocus = this.form.contains(document.activeElement);
    this.keep();
    this.isOpen = false;
    photo.typed = typed.trim();
    this.card.show();
    if (hadFocus) this.card.node.focus({ preventScroll: true });
    const [saved] = await save(`edit ${photo.name}`, [{ photo, text: typed.trim(), was }]);
    photo.typed = null;
    if (this.isOpen) return;
    if (saved) this.close(false);
    else this.open(typed, was);
    if (!saved && document.activeElement === this.card.node) this.input.focus();
  }
}
