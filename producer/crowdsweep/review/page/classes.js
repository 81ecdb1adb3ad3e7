// Choosing a class: a button and a digit for each of the first nine, and a field for any other.
import { amount, element, setPressed } from "./dom.js";
import { colourOf, study } from "./study.js";

function swatch(className) {
  const made = element("i", { className: "swatch" });
  made.style.background = colourOf(className);
  return made;
}

export const chip = (className, text) => element("li", { title: className }, className && swatch(className), text);

/** How many of these items each class has, which also serves as the legend. */
export function tallyOfClasses(items) {
  const counts = new Map();
  for (const item of items) if (item.class) counts.set(item.class, (counts.get(item.class) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]).map(([name, count]) => chip(name, `${name} ${amount(count)}`));
}

/** Fills the container, and gives a function that shows which class is the present one. */
export function offerClasses(container, choose) {
  container.hidden = !study.classes.length;
  const buttons = study.classes.slice(0, 9).map((name, place) => {
    const parts = [swatch(name), element("span", {}, name), element("kbd", {}, place + 1)];
    const button = element("button", { value: name, title: name, onclick: () => choose(name) }, ...parts);
    button.dataset.key = place + 1;
    return button;
  });
  const other = element("input", { placeholder: "Another class…", ariaLabel: "Another class" });
  other.setAttribute("list", "class-names");
  other.onkeydown = (event) => {
    if (event.key !== "Enter" || !other.value.trim()) return;
    choose(other.value.trim());
    other.value = "";
    other.blur();
  };
  container.append(...buttons, other);
  return (present) => buttons.forEach((button) => setPressed(button, button.value === present));
}
