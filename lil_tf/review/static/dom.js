// Names, captions and reasons enter the page as text only, never as markup.

export const byId = (id) => document.getElementById(id);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** Leaves equal text alone, or a screen reader would announce it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function isOnScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** Makes a change of heights without moving the card that the reader is at. */
export function keepingView(change) {
  const cards = scrollY > 0 ? [...byId("cards").children].filter(isOnScreen) : [];
  const anchor = cards.find((card) => card.contains(document.activeElement))
    ?? cards.find((card) => card.getBoundingClientRect().top >= 0) ?? cards[0];
  const before = anchor?.getBoundingClientRect().top;
  change();
  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
  if (shift) scrollBy(0, shift);
}

let fading;

export function toast(message, undo) {
  const box = element("p", "", element("span", "", message));
  if (undo) {
    box.append(element("button", "", "Undo"));
    box.lastChild.onclick = () => (box.remove(), undo());
  }
  byId("toast").replaceChildren(box);
  clearTimeout(fading);
  fading = setTimeout(() => box.remove(), undo ? 12000 : 5000);
}
