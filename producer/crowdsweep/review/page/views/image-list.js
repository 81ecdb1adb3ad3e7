// The list of images in Browse: found by name, ordered, and fetched as it is scrolled.
import { get } from "../api.js";
import { amount, byId, counted, element, onlyLatest, scrollWithin, write } from "../dom.js";

// Names often differ only at their ends, so a long one is shortened before its last so many characters.
const KEPT_END = 12;

function nameOf(name) {
  const characters = [...name];
  const start = element("span", {}, characters.slice(0, -KEPT_END).join(""));
  const end = element("span", {}, characters.slice(-KEPT_END).join(""));
  return element("span", { className: "name" }, start, end);
}

export class ImageList {
  #rows = byId("images");
  #latest = onlyLatest();
  #open;
  #present = null;
  #found = 0;

  /** `open` is given the number of an image that is chosen. */
  constructor(open) {
    this.#open = open;
    byId("search").oninput = () => this.load();
    byId("search").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.stopPropagation();
      this.#openBestMatch();
    };
    byId("order").onchange = () => this.load();
    byId("next-image").onclick = () => this.#step(1);
    byId("previous-image").onclick = () => this.#step(-1);
    this.#rows.onscroll = () => {
      const { scrollTop, clientHeight, scrollHeight } = this.#rows;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#loadMore();
    };
  }

  get first() {
    return this.#rows.firstChild ? Number(this.#rows.firstChild.value) : null;
  }

  #fetch(start) {
    return get("images", { name: byId("search").value, order: byId("order").value, start });
  }

  async load() {
    const found = await this.#latest(this.#fetch(0));
    if (!found) return;
    this.#rows.replaceChildren(...found.images.map((image) => this.#rowOf(image)));
    this.#rows.scrollTop = 0;
    this.#found = found.count;
    write({ "images-found": counted(found.count, "image") });
  }

  async #loadMore() {
    const last = this.#rows.lastChild;
    if (this.#rows.children.length >= this.#found) return;
    const found = await this.#fetch(this.#rows.children.length);
    if (last === this.#rows.lastChild) this.#rows.append(...found.images.map((image) => this.#rowOf(image)));
  }

  /** The rows in sight may still be those of an earlier keystroke. */
  async #openBestMatch() {
    byId("search").blur();
    const { images } = await this.#fetch(0);
    if (images.length) this.#open(images[0].image);
    else byId("search").focus();
  }

  #rowOf({ image, name, objects, doubt, signedOff, lacksPicture }) {
    let state = "";
    if (lacksPicture) state = element("small", { title: "It has no picture" }, "∅");
    if (signedOff) state = element("small", { title: "Signed off", className: "good" }, "✓");
    const bar = element("i", { className: "doubt", title: "Doubt, against the most doubtful image's" });
    bar.style.setProperty("--share", `${100 * doubt}%`);
    return element(
      "button",
      { value: image, title: name, ariaCurrent: image === this.#present, onclick: () => this.#open(image) },
      nameOf(name),
      state,
      element("span", { className: "count", title: "Objects" }, amount(objects)),
      bar,
    );
  }

  async #step(by) {
    const place = [...this.#rows.children].findIndex((row) => row.ariaCurrent === "true") + by;
    if (place === this.#rows.children.length) await this.#loadMore();
    this.#rows.children[place]?.click();
  }

  setPresent(image, objects) {
    this.#present = image;
    for (const row of this.#rows.children) {
      const isPresent = Number(row.value) === image;
      row.ariaCurrent = isPresent;
      if (!isPresent) continue;
      row.querySelector(".count").textContent = amount(objects);
      scrollWithin(this.#rows, row);
    }
  }
}
