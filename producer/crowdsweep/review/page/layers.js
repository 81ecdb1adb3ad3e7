// The layers that can be shown or hidden, and how each is drawn.
import { byId, setPressed } from "./dom.js";
import { isObject } from "./image.js";
import { stage } from "./stage/stage.js";
import { ORANGE, SKY, WHITE, colourOf, study } from "./study.js";

const LAYERS = ["objects", "misses", "marks"];
// Where there are classes, orange is one of theirs.
const NEAR_MISS = study.classes.length ? WHITE : ORANGE;
const switchOf = (layer) => byId(`show-${layer}`);

export const shows = (layer) => switchOf(layer).checked;
export const isShown = (group) => shows(isObject(group) || group.kept ? "objects" : "misses");

function setBare(isBare) {
  byId("surface").classList.toggle("bare", isBare);
  setPressed(byId("bare"), isBare);
}

/** For whatever changes or asks about an object, which must not happen out of sight. */
export function revealObjects() {
  setBare(false);
  switchOf("objects").checked = true;
}

export function paintMarks(pen, marks, isBold = false) {
  for (const mark of marks) {
    if (pen.sees(mark)) pen.mark(mark, colourOf(mark.class, WHITE), isBold);
  }
}

export function paintObject(pen, item) {
  if (pen.sees(item)) pen.outline(item, colourOf(item.class, SKY));
}

export function paintGroup(pen, group) {
  if (!pen.sees(group)) return;
  if (isObject(group)) paintObject(pen, group);
  else pen.outline(group, NEAR_MISS, { width: 1.5, dash: [3.5, 3] });
  // On a signed-off image every object is confirmed, which needs no saying.
  const goesWithoutSaying = stage.image.signedOff && isObject(group);
  if (group.verdict && !goesWithoutSaying) pen.badge(group, group.verdict);
}

/** Objects lie over near misses, and those over marks. */
export function paintCrowd(pen, marks, groups) {
  if (shows("marks")) paintMarks(pen, marks);
  const shown = groups.filter(isShown);
  for (const group of shown.filter((each) => !isObject(each))) paintGroup(pen, group);
  for (const group of shown.filter(isObject)) paintGroup(pen, group);
}

document.querySelector(".key.miss").style.borderColor = NEAR_MISS;
// Over a picture, the marks would hide what there is to see.
switchOf("marks").checked = !study.hasPictures;
for (const layer of LAYERS) {
  switchOf(layer).onchange = () => stage.repaint();
}
byId("bare").onclick = () => setBare(!byId("surface").classList.contains("bare"));
