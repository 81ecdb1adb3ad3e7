// Talking to the server, and saying at all times whether everything is saved.
import { byId, write } from "./dom.js";

const STOPPED = "The server does not answer. If it has stopped, run the same command, and open its new address.";

class Refusal extends Error {}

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

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);

let underWay = 0;

function showState(state, text) {
  byId("saved").dataset.state = state;
  write({ saved: text });
}

function showProblem(text) {
  write({ "problem-text": text });
  byId("problem").hidden = false;
}

/** Gives the server's answer once the change is on its disk. If it is not, it says so and gives null. */
export async function save(path, change) {
  underWay++;
  showState("saving", "Saving…");
  try {
    const headers = { "Content-Type": "application/json" };
    const answer = await request(path, { method: "POST", headers, body: JSON.stringify(change) });
    if (underWay === 1) showState("saved", "Saved");
    return answer;
  } catch (refusal) {
    showState("failed", "Not saved");
    // It stays until it is closed, or a quick reviewer's next change would hide it.
    showProblem(`Your change at ${new Date().toLocaleTimeString()} was not saved. ${refusal.message}`);
    return null;
  } finally {
    underWay--;
  }
}

addEventListener("beforeunload", (event) => underWay && event.preventDefault());
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  showProblem(event.reason.message);
});
byId("problem-close").onclick = () => (byId("problem").hidden = true);
