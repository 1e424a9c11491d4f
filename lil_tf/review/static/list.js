// Which photos are shown, in what order, a page at a time. The address remembers the choice.

import { Card } from "./card.js";
import { byId } from "./dom.js";

const PAGE = 40;
const FILTERS = {
  all: (photo) => !photo.removed,
  waiting: (photo) => !photo.removed && !photo.reviewed,
  reviewed: (photo) => !photo.removed && photo.reviewed,
  failed: (photo) => !photo.removed && photo.error,
  removed: (photo) => photo.removed,
};
const ORDERS = {
  added: (photo) => photo.rank,
  doubtful: (photo) => photo.confidence ?? 2,
  sure: (photo) => -(photo.confidence ?? -1),
};

/** The order stands until `arrange` is called, so that no card moves while it is being read. */
export class List {
  constructor(page) {
    Object.assign(this, { page, photos: [], cards: new Map() });
    const query = new URLSearchParams(location.search);
    for (const [id, choices] of Object.entries({ show: FILTERS, sort: ORDERS })) {
      if (Object.hasOwn(choices, query.get(id))) byId(id).value = query.get(id);
      byId(id).addEventListener("change", () => this.arrange());
    }
    this.number = parseInt(query.get("page")) || 1;
    byId("refresh").addEventListener("click", () => (this.arrange(), byId("sort").focus()));
    byId("previous").addEventListener("click", () => this.turn(-1));
    byId("next").addEventListener("click", () => this.turn(1));
  }

  chosen() {
    const key = ORDERS[byId("sort").value];
    return this.page.photos.filter(FILTERS[byId("show").value]).sort((a, b) => key(a) - key(b));
  }

  isOutdated() {
    const now = this.chosen();
    return now.length !== this.photos.length || now.some((photo, at) => photo !== this.photos[at]);
  }

  arrange(number = 1) {
    this.photos = this.chosen();
    this.show(number);
  }

  turn(step) {
    this.show(this.number + step);
    this.bringIntoView();
    byId("cards").firstElementChild.focus({ preventScroll: true });
  }

  bringIntoView() {
    const first = byId("cards").firstElementChild;
    const { top, bottom } = first.getBoundingClientRect();
    if (top < byId("bar").offsetHeight || bottom > innerHeight) first.scrollIntoView();
  }

  /** Takes a photo off the list, and returns a function that puts it back. */
  drop(photo) {
    const place = this.photos.indexOf(photo);
    if (place < 0) return () => {};
    const { node } = this.cards.get(photo) ?? {};
    const neighbour = node?.nextElementSibling ?? node?.previousElementSibling;
    if (node?.contains(document.activeElement)) neighbour?.focus({ preventScroll: true });
    this.photos.splice(place, 1);
    this.show(this.number);
    return () => {
      if (!this.photos.includes(photo)) this.photos.splice(place, 0, photo);
      this.show(this.number);
    };
  }

  show(number) {
    const count = this.photos.length;
    const last = Math.max(1, Math.ceil(count / PAGE));
    this.number = Math.min(Math.max(1, number), last);
    const start = (this.number - 1) * PAGE;
    this.showCards(this.photos.slice(start, start + PAGE));
    byId("nothing").hidden = count > 0;
    byId("pages").hidden = last === 1;
    byId("previous").disabled = this.number === 1;
    byId("next").disabled = this.number === last;
    const [from, to, of] = [start + 1, start + this.cards.size, count].map((n) => n.toLocaleString("en"));
    byId("place").textContent = `${from}–${to} of ${of}`;
    const query = { show: byId("show").value, sort: byId("sort").value, page: this.number };
    history.replaceState(null, "", `?${new URLSearchParams(query)}`);
    this.page.changed();
  }

  /** Cards that stay are not moved, because moving one takes the focus from it. */
  showCards(photos) {
    const [old, parent] = [this.cards, byId("cards")];
    this.cards = new Map(photos.map((photo) => [photo, old.get(photo) ?? new Card(photo, this.page)]));
    old.forEach((card, photo) => this.cards.has(photo) || card.node.remove());
    [...this.cards.values()].forEach(({ node }, at) => {
      if (parent.children[at] !== node) parent.insertBefore(node, parent.children[at] ?? null);
    });
    this.cards.forEach((card, photo) => old.has(photo) || card.resumeEditing());
  }
}
