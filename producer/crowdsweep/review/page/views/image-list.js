// The list of images in Browse: found by name, ordered, and fetched as it is scrolled.
import { get } from "../api.js";
import { amount, byId, counted, element, onlyLatest, write } from "../dom.js";

export class ImageList {
  #rows = byId("images");
  #latest = onlyLatest();
  #present = null;
  #found = 0;

  constructor(open) {
    this.open = open;
    byId("search").oninput = byId("order").onchange = () => this.load();
    byId("search").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      this.#rows.firstChild?.click();
      event.target.blur();
    };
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

  async load(start = 0) {
    const found = await this.#latest(get("images", { name: byId("search").value, order: byId("order").value, start }));
    if (!found) return;
    if (!start) this.#rows.replaceChildren();
    if (start === this.#rows.children.length) this.#rows.append(...found.images.map((image) => this.#rowOf(image)));
    this.#found = found.count;
    write({ "images-found": counted(found.count, "image") });
  }

  async #loadMore() {
    if (this.#rows.children.length < this.#found) await this.load(this.#rows.children.length);
  }

  #rowOf({ image, name, objects, doubt, signedOff, lacksPicture }) {
    const state = signedOff ? "signed off" : lacksPicture ? "no picture" : "";
    const bar = element("i", { className: "doubt", title: "Doubt, against the most doubtful image's" });
    bar.style.setProperty("--share", `${100 * doubt}%`);
    return element(
      "button",
      { value: image, title: name, ariaCurrent: image === this.#present, onclick: () => this.open(image) },
      element("span", { className: "name" }, name),
      element("small", {}, state),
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
      row.ariaCurrent = Number(row.value) === image;
      if (row.ariaCurrent !== "true") continue;
      row.querySelector(".count").textContent = amount(objects);
      // Not scrollIntoView, which on a narrow screen would scroll the whole page.
      const least = row.offsetTop + row.offsetHeight - this.#rows.clientHeight;
      this.#rows.scrollTop = Math.max(least, Math.min(row.offsetTop, this.#rows.scrollTop));
    }
  }
}
