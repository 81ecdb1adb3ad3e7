// Classes: a button for each, a digit for the first nine, and a field in which to find one or name a new one.
import { amount, byId, element, scrollWithin, setPressed } from "./dom.js";
import { colourOf, study } from "./study.js";

const DIGITS = 9;
const pickers = [];

function swatch(className) {
  const made = element("i", { className: "swatch" });
  made.style.background = colourOf(className);
  return made;
}

export function chip(className, text) {
  return element("li", { title: className }, className ? swatch(className) : "", text);
}

/** How many of these items each class has, which also serves as the legend. */
export function tallyOfClasses(items) {
  const counts = new Map();
  for (const item of items) {
    if (item.class) counts.set(item.class, (counts.get(item.class) ?? 0) + 1);
  }
  const commonestFirst = [...counts].sort((a, b) => b[1] - a[1]);
  return commonestFirst.map(([name, count]) => chip(name, `${name} × ${amount(count)}`));
}

/** The study's class that is typed so, in whichever letter case. Any other text becomes a new class. */
function classTyped(text) {
  if (study.classes.includes(text)) return text;
  const known = study.classes.find((name) => name.toLowerCase() === text.toLowerCase());
  if (known) return known;
  study.classes.push(text);
  suggest(text);
  for (const picker of pickers) picker.offer(text);
  return text;
}

function suggest(name) {
  byId("class-names").append(element("option", { value: name }));
}

study.classes.forEach(suggest);

export class ClassPicker {
  #list = element("div", { className: "choices" });
  #field = element("input", { placeholder: "Type a class…", ariaLabel: "Type a class", maxLength: 200 });
  #choose;
  #present = null;

  /** `choose` is told each choice. Typed text is one at Enter, and on leaving the field if `isEager()` says so. */
  constructor(container, choose, isEager = () => false) {
    this.#choose = choose;
    this.#field.setAttribute("list", "class-names");
    this.#field.onkeydown = (event) => {
      if (event.key === "Escape") this.#field.value = "";
      if (event.key !== "Enter" || event.isComposing) return;
      event.stopPropagation();
      this.#chooseTyped();
      this.#field.blur();
    };
    this.#field.onblur = () => {
      if (isEager() && document.hasFocus()) this.#chooseTyped();
    };
    for (const name of study.classes) this.offer(name);
    container.hidden = !study.classes.length;
    container.append(this.#list, this.#field);
    pickers.push(this);
  }

  offer(name) {
    const button = element("button", { value: name, title: name }, swatch(name), element("span", {}, name));
    button.onclick = () => {
      this.#field.value = "";
      this.#choose(name);
    };
    const digit = this.#list.children.length + 1;
    if (digit <= DIGITS) {
      button.dataset.key = digit;
      button.append(element("kbd", {}, digit));
    }
    this.#list.append(button);
  }

  /** The class that has been typed and not yet chosen, or "". The field is emptied. */
  takeTyped() {
    const text = this.#field.value.trim();
    this.#field.value = "";
    return text && classTyped(text);
  }

  #chooseTyped() {
    const name = this.takeTyped();
    if (name) this.#choose(name);
  }

  /** Shows which class is the present one. */
  show(name) {
    for (const button of this.#list.children) {
      setPressed(button, button.value === name);
      if (button.value === name && name !== this.#present) scrollWithin(this.#list, button);
    }
    this.#present = name;
  }
}
