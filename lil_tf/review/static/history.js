// What can be undone. The server keeps each step, so an action is a name and its steps' tokens.

import { album } from "./album.js";
import { byId, counted, toast, warn } from "./dom.js";
import { inOrder, post } from "./server.js";

const KEPT = 200; // Over a reload.
let actions = [];
const key = () => `lil-tf ${album.id} undo`;

export function recallActions() {
  actions = JSON.parse(sessionStorage.getItem(key())) ?? [];
  addEventListener("pagehide", () => sessionStorage.setItem(key(), JSON.stringify(actions.slice(-KEPT))));
  showButton();
}

/** `more` may have `stop()`, for work that is still going on, and `added`, the names of new photos. */
export function begin(name, more) {
  actions.push({ name, steps: [], ...more });
  showButton();
  return actions.at(-1);
}

export function record(action, outcomes) {
  action?.steps.push(...outcomes.map((outcome) => outcome.step).filter(Boolean));
}

/** Runs `work`, which returns outcomes, as one action. One that changed nothing is not kept. */
export function act(name, work) {
  return inOrder(async () => {
    const outcomes = await work();
    if (outcomes.some((outcome) => outcome.step)) record(begin(name), outcomes);
    return outcomes;
  });
}

/** Returns the photos that went back. */
export function undo() {
  return inOrder(async () => {
    const action = actions.at(-1);
    if (!action) return toast("Nothing to undo"), [];
    await action.stop?.();
    const outcomes = [];
    try {
      if (action.steps.length) outcomes.push(...(await post("undo", { steps: action.steps })).outcomes);
      for (const name of action.added ?? []) outcomes.push(...(await post("remove", { removed: true }, { name })).outcomes);
    } catch (error) {
      warn("undo", `Not undone: ${error.message}`);
      return [];
    }
    actions = actions.filter((other) => other !== action);
    showButton();
    const refused = outcomes.filter((outcome) => outcome.refusal);
    const [first] = refused;
    warn("undo", first && `Not undone for ${counted(refused.length, "photo")}. ${first.photo.name}: ${first.refusal}`);
    if (!first) toast(`Undid: ${action.name}`);
    album.changed(outcomes.map((outcome) => outcome.photo));
    return outcomes.filter((outcome) => !outcome.refusal).map((outcome) => outcome.photo);
  });
}

function showButton() {
  byId("undo").disabled = !actions.length;
  byId("undo").title = actions.at(-1)?.name ?? "";
}
