// Small helpers for the document. Text goes into the page only as text, never as markup.

export const byId = (id) => document.getElementById(id);
export const amount = (count) => count.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) => `${amount(count)} ${count === 1 ? noun : plural}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Sets the text of each element, by its id. */
export function write(texts) {
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
}

export function setPressed(button, pressed) {
  button.setAttribute("aria-pressed", pressed);
}

/** Gives a function that gives null in place of any answer which a later request has overtaken. */
export function onlyLatest() {
  let latest;
  return async (request) => {
    latest = request;
    const answer = await request;
    return latest === request ? answer : null;
  };
}

/** Scrolls a list just enough to show a row. scrollIntoView would scroll the whole page too. */
export function scrollWithin(list, row) {
  const least = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.max(least, Math.min(row.offsetTop, list.scrollTop));
}
