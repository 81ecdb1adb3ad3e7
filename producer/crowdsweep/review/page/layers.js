// The layers that can be shown or hidden, and how each is drawn.
import { byId } from "./dom.js";
import { isObject } from "./image.js";
import { stage } from "./stage/stage.js";
import { ORANGE, SKY, WHITE, colourOf, study } from "./study.js";

const LAYERS = ["objects", "misses", "marks"];
// Where there are classes, orange is one of theirs.
const NEAR_MISS = study.classes.length ? WHITE : ORANGE;
const switchOf = (layer) => byId(`show-${layer}`);

export const shows = (layer) => switchOf(layer).checked;
export const isShown = (group) => shows(isObject(group) || group.kept ? "objects" : "misses");

document.querySelector(".key.miss").style.borderColor = NEAR_MISS;
for (const layer of LAYERS) switchOf(layer).onchange = () => stage.repaint();

export function paintMarks(pen, marks, isBold = false) {
  for (const mark of marks) if (pen.sees(mark)) pen.mark(mark, colourOf(mark.class, WHITE), isBold);
}

export function paintObject(pen, item) {
  if (pen.sees(item)) pen.outline(item, colourOf(item.class, SKY));
}

export function paintGroup(pen, group) {
  if (!pen.sees(group)) return;
  if (isObject(group)) paintObject(pen, group);
  else pen.outline(group, NEAR_MISS, { width: 1.5, dash: [3.5, 3] });
  // On a signed-off image every object is confirmed, which needs no saying.
  if (group.verdict && !(stage.scene.signedOff && isObject(group))) pen.badge(group, group.verdict);
}

/** Objects lie over near misses, and those over marks. */
export function paintCrowd(pen, marks, groups) {
  if (shows("marks")) paintMarks(pen, marks);
  const shown = groups.filter(isShown);
  for (const group of [...shown.filter((each) => !isObject(each)), ...shown.filter(isObject)]) paintGroup(pen, group);
}
