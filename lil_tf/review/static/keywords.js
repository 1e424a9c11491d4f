// A card's keywords, as chips. The model's are only offered: they are saved once a person keeps them.

import { element } from "./dom.js";
import { attempt } from "./saving.js";
import { post } from "./server.js";

export class Keywords {
  constructor(card) {
    this.card = card;
    const input = card.part(".new-keyword");
    card.part(".keywords").addEventListener("submit", async (event) => {
      event.preventDefault();
      const typed = input.value;
      const add = typed.split(/[,，、]/).map((word) => word.trim()).filter(Boolean);
      input.value = "";
      if (add.length && !(await this.change(add, [])).length) input.value ||= typed;
    });
    input.addEventListener("keydown", ({ key }) => key === "Escape" && card.node.focus({ preventScroll: true }));
    card.part(".keep-all").addEventListener("click", () => this.press(this.offered(), []));
  }

  offered() {
    const { seen, keywords = [], dropped = [] } = this.card.photo;
    const decided = new Set([...keywords, ...dropped].map((word) => word.toLowerCase()));
    return (seen?.keywords ?? []).filter((word) => !decided.has(word));
  }

  change(add, remove) {
    const { photo } = this.card;
    const work = async () => (await post("keywords", { add, remove }, photo)).outcomes;
    return attempt(`change the keywords of ${photo.name}`, [photo], work);
  }

  /** The button is about to go, and the keys should stay with this photo. */
  press(add, remove) {
    this.card.node.focus({ preventScroll: true });
    this.change(add, remove);
  }

  show() {
    const { card } = this;
    const { keywords = [], removed, file, unreadable } = card.photo;
    const offered = this.offered();
    card.part(".keywords").hidden = Boolean(removed || file || unreadable);
    card.part(".keep-all").hidden = offered.length < 2;
    const content = JSON.stringify([keywords, offered]);
    if (content === this.shown) return;
    this.shown = content;
    card.part(".chips").replaceChildren(
      ...keywords.map((word) => this.chip(word, "chip", element("bdi", "", word))),
      ...offered.map((word) => this.chip(word, "chip offered", this.button(`+ ${word}`, `Keep ${word}`, [word], []))),
    );
  }

  chip(word, className, content) {
    return element("li", className, content, this.button("×", `Take off ${word}`, [], [word]));
  }

  button(text, ariaLabel, add, remove) {
    const onclick = () => this.press(add, remove);
    return Object.assign(element("button", "", text), { type: "button", ariaLabel, onclick });
  }
}
