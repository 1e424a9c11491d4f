// Reviewing by keyboard, and clicks that were not meant.

import { byId, toast } from "./dom.js";

const DOUBLE_TAP = { milliseconds: 350, pixels: 30 };

export function listenToKeys(list) {
  const press = (id) => () => byId(id).click();
  const across = () => (list.isGrid ? getComputedStyle(byId("cards")).gridTemplateColumns.split(" ").length : 1);
  const moves = {
    j: () => list.move(1),
    k: () => list.move(-1),
    ArrowRight: () => list.move(1),
    ArrowLeft: () => list.move(-1),
    ArrowDown: () => list.move(across()),
    ArrowUp: () => list.move(-across()),
  };
  const accept = onCard(list, (card) => {
    if (!card.accept()) toast("This photo has no caption to accept");
    else if (!list.move(1)) toast("That was the last photo");
  });
  const remove = onCard(list, (card) => (card.remove(!card.photo.removed), list.current && list.goTo(list.current)));
  const actions = {
    Enter: accept,
    a: accept,
    e: onCard(list, (card) => card.edit()),
    x: remove,
    Delete: remove,
    u: press("undo"),
    g: press("grid"),
    f: press("find"),
    "/": () => byId("words")?.select(),
  };
  const inGrid = { " ": onCard(list, (card) => card.tick()), "Shift+Enter": press("accept-all") };

  document.addEventListener("keydown", (event) => {
    const { target, ctrlKey, metaKey, altKey, shiftKey } = event;
    let key = event.key.length === 1 ? event.key.toLowerCase() : `${shiftKey ? "Shift+" : ""}${event.key}`;
    if (ctrlKey || metaKey) key = key === "z" && !shiftKey ? "u" : "";
    const isItsOwn = target.matches("textarea, [type=search], [type=text]")
      || (target.matches("select, [type=radio]") && key.startsWith("Arrow"))
      || (target.matches("button, a, summary, [type=checkbox], [type=file]") && ["Enter", " "].includes(key));
    const action = moves[key] ?? actions[key] ?? (list.isGrid && inGrid[key]);
    if (altKey || isItsOwn || !action) return;
    event.preventDefault();
    if (!event.repeat || moves[key]) action(); // A key that is held down must not accept the folder.
  });
}

/** A key never acts on a photo that is out of sight: it first goes to one that is in view. */
function onCard(list, action) {
  const isSeen = ({ node }) => {
    const { top, bottom } = node.getBoundingClientRect();
    return bottom > byId("bar").getBoundingClientRect().bottom + 60 && top < innerHeight - 100;
  };
  return () => {
    const card = list.cards.get(list.current);
    if (card && isSeen(card)) action(card);
    else if (card) list.goTo(([...list.cards.values()].find(isSeen) ?? card).photo);
  };
}

/** The first click changes what is under the pointer, so the second would press something else. */
export function ignoreSecondClicks() {
  let tap = null;
  const isSecond = (event) => {
    if (event.pointerType !== "touch") return event.detail > 1;
    const before = tap;
    tap = event;
    return before && event.timeStamp - before.timeStamp < DOUBLE_TAP.milliseconds
      && Math.hypot(event.clientX - before.clientX, event.clientY - before.clientY) < DOUBLE_TAP.pixels;
  };
  document.addEventListener("click", (event) => {
    if (!isSecond(event) || event.target.closest("textarea, [type=search], [type=text], [data-object]")) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
  document.addEventListener("mousedown", (event) => { // It would take the focus from an editor.
    if (event.detail > 1 && !event.target.closest("textarea, input, .caption, q, .name")) event.preventDefault();
  });
}
