// The search box: shows the photos that best fit some words, best first.

import { byId, counted, setText } from "./dom.js";
import { post } from "./server.js";

export function listenToSearch(list) {
  const [input, status] = [byId("words"), byId("searched")];
  if (!input) return; // The model has no lexicon.
  let latest = 0;
  const show = (names, text) => {
    setText(status, text);
    if (!names && !list.ranks) return;
    list.ranks = names && new Map(names.map((name, at) => [name, at]));
    list.arrange();
  };
  const search = async () => {
    const [words, mine] = [input.value.trim(), ++latest];
    if (!words) return show(null, "");
    setText(status, "Searching…");
    try {
      for (let left = 1; left;) { // Each request looks at some more of the photos that are new.
        const reply = await post("search", { words });
        if (mine !== latest) return;
        left = reply.left;
        const unknown = reply.unknown.length ? ` Not known: ${reply.unknown.join(", ")}.` : "";
        if (left) setText(status, `Searching… ${counted(left, "photo")} to look at`);
        else show(reply.names, `${counted(reply.names.length, "photo")}, best first.${unknown}`);
      }
    } catch (error) {
      if (mine === latest) show(null, error.message);
    }
  };
  byId("search").addEventListener("submit", (event) => (event.preventDefault(), search()));
  byId("search").addEventListener("reset", () => (latest++, show(null, "")));
  input.addEventListener("input", () => input.value || search());
}
