// Talking to the server, and saying at all times whether everything is saved.
import { byId, write } from "./dom.js";

const STOPPED = "The server does not answer. If it has stopped, run the same command, and open its new address.";
const PATIENCE_MILLISECONDS = 4000;

/** Its message is shown in the banner. */
export class Refusal extends Error {}

let overdue = 0;
let unsaved = 0;

/** Waits for the server, under a banner if it is slow. Giving up would leave it unknown whether a change was saved. */
export async function waitFor(promise) {
  let isOverdue = false;
  const timer = setTimeout(() => {
    isOverdue = true;
    overdue++;
    byId("waiting").hidden = false;
  }, PATIENCE_MILLISECONDS);
  try {
    return await promise;
  } finally {
    clearTimeout(timer);
    if (isOverdue) overdue--;
    byId("waiting").hidden = overdue === 0;
  }
}

async function request(path, options) {
  let response;
  let answer;
  try {
    response = await fetch(`api/${path}`, options);
    answer = await response.json();
  } catch {
    throw new Refusal(STOPPED);
  }
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

export function get(path, query = {}) {
  return waitFor(request(`${path}?${new URLSearchParams(query)}`));
}

function showState(state, text) {
  byId("saved").dataset.state = state;
  write({ saved: text });
}

/** It stays until it is closed, or a quick reviewer's next change would hide it. */
function showProblem(text) {
  write({ "problem-text": text });
  byId("problem").hidden = false;
}

/** Gives the server's answer once the change is on its disk. If it is not, it says so and gives null. */
export async function save(path, change) {
  unsaved++;
  showState("saving", "Saving…");
  try {
    const headers = { "Content-Type": "application/json" };
    const answer = await waitFor(request(path, { method: "POST", headers, body: JSON.stringify(change) }));
    if (unsaved === 1) showState("saved", "Saved");
    return answer;
  } catch (refusal) {
    showState("failed", "Not saved");
    showProblem(`Your change at ${new Date().toLocaleTimeString()} was not saved. ${refusal.message}`);
    return null;
  } finally {
    unsaved--;
  }
}

/** Waits for work whose failure is worth the banner, but must not stop what follows. */
export async function attempt(work) {
  try {
    await work;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    showProblem(error.message);
  }
}

addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  showProblem(event.reason.message);
});

byId("problem-close").onclick = () => {
  byId("problem").hidden = true;
};
