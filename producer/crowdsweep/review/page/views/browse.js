// Browse: any image, who marked what on it, and a verdict on anything that catches the eye.
import { attempt, save } from "../api.js";
import { ClassPicker, chip, tallyOfClasses } from "../classes.js";
import { amount, byId, onlyLatest, setPressed, write } from "../dom.js";
import { Editor } from "../editor.js";
import { History } from "../history.js";
import { isObject, isOthers, isUnreadable, itemOf, loadImage, loadWholeImage } from "../image.js";
import { isShown, paintCrowd, paintGroup, paintMarks, revealObjects } from "../layers.js";
import { stage } from "../stage/stage.js";
import { shape, study } from "../study.js";
import { showTools } from "../tools.js";
import { ImageList } from "./image-list.js";
import { statusOf, supportOf } from "./words.js";

let image = null;
let classOfNext = study.classes[0] ?? "";

const latest = onlyLatest();
const history = new History(showTools);
const list = new ImageList((number) => {
  location.hash = `browse/${number}`;
});
const editor = new Editor({ items: () => image.groups.filter(isShown), add, refresh: showSelection }, history);
const classes = new ClassPicker(byId("browse-classes"), chooseClass, () => editor.mode === "add");

const marksOf = (group) => image.marks.filter((mark) => mark.group === group.id);

/** The same group in a later description of its image. An added object has no id, and is known by its place. */
function findAgain(group) {
  const place = (each) => JSON.stringify(each.figure);
  return image.groups.find((each) => each.id === group.id && (each.id !== null || place(each) === place(group)));
}

function showSelection() {
  const group = editor.selected;
  const isAdding = editor.mode === "add";
  const isOnAnotherTile = group !== null && isOthers(group, image);
  const canBeJudged = group !== null && !isOnAnotherTile && !image.signedOff;
  byId("browse-group").hidden = !group;
  byId("browse-others").hidden = !isOnAnotherTile;
  byId("browse-verdicts").hidden = !canBeJudged;
  byId("browse-classes").hidden = !study.classes.length || !(canBeJudged || isAdding);
  byId("browse-hint").hidden = Boolean(group);
  write({ "browse-hint": isAdding ? shape.advice : "Click an object or a near miss to see who marked it." });
  classes.show(group ? group.class : classOfNext);
  showTools();
  if (!group) return;
  write({ "browse-status": statusOf(group), "browse-support": supportOf(group, image) });
  setPressed(byId("browse-yes"), group.verdict === "yes");
  setPressed(byId("browse-no"), group.verdict === "no");
  byId("browse-who").replaceChildren(...marksOf(group).map((mark) => chip(mark.class, mark.user || "unknown")));
}

/** Without `bounds`, the camera stays. */
function show(bounds) {
  const own = image.groups.filter((group) => !isOthers(group, image));
  const objects = own.filter(isObject);
  const misses = own.filter((group) => !group.kept && !isObject(group));
  write({
    "browse-name": image.name,
    "browse-objects": amount(objects.length),
    "browse-misses": amount(misses.length),
    "browse-marks": amount(image.marks.length),
    "browse-viewers": image.viewers ? amount(image.viewers) : "?",
  });
  byId("browse-tally").replaceChildren(...tallyOfClasses(objects));
  byId("browse-signed").hidden = !image.signedOff;
  byId("browse-map").hidden = image.scene === null;
  byId("browse-map").href = `#map/${image.scene}`;
  write({ "browse-map": `Map of ${study.scenes[image.scene]}` });
  list.setPresent(image.number, objects.length);
  stage.show(image, bounds);
}

async function open(number = image?.number ?? list.first ?? 0, id = null) {
  const loaded = await latest(loadWholeImage(number));
  if (!loaded || stage.view !== browse) return;
  image = loaded;
  window.history.replaceState(null, "", `#browse/${number}`);
  show(image.frame);
  editor.reset();
  editor.setMode("select");
  if (id !== null) editor.select(image.groups.find((group) => group.id === id) ?? null);
}

/** Fetches the verdicts again. The marks never change, and a drag that has begun meanwhile goes on. */
async function refresh() {
  const loaded = await loadImage(image.number, { marks: false });
  if (loaded.number !== image.number || stage.view !== browse) return;
  image = { ...loaded, marks: image.marks };
  show(null);
  if (editor.selected) editor.select(findAgain(editor.selected) ?? null);
}

/** Undoes or redoes a change, in sight of the reviewer. */
async function replay(direction, change, number) {
  if (!(await save(direction, { change }))) return false;
  await attempt(number === image.number ? refresh() : open(number));
  return true;
}

/** `request` gives a path and what to send there, or nothing. It is asked once the earlier actions are done. */
function act(request) {
  const { number } = image;
  revealObjects();
  return history.inTurn(async () => {
    const [path, fields] = request() ?? [];
    const answer = path && (await save(path, { image: number, ...fields }));
    if (!answer) return;
    const { change } = answer;
    if (change !== null) {
      history.record({ undo: () => replay("undo", change, number), redo: () => replay("redo", change, number) });
    }
    await refresh();
  });
}

function add(figure) {
  const fields = { figure, class: classOfNext };
  if (isOthers(itemOf(fields), image)) stage.hint("Another tile counts what lies in the shade. Add it there.");
  else act(() => ["add", fields]);
}

/** A verdict of "" clears the selected group's. With no class, it keeps the one that it has. */
function judge(verdict, className = "") {
  const { selected } = editor;
  const { number } = image;
  act(() => {
    const group = (image.number === number && findAgain(selected)) || selected;
    if (verdict && group.id !== null) return ["verdict", { group: group.id, verdict, class: className }];
    if (verdict === "yes") return className ? ["reclassify", { row: group.row, class: className }] : null;
    return group.verdict ? ["clear", { row: group.row }] : null;
  });
}

function chooseClass(name) {
  if (editor.selected) {
    judge("yes", name);
    return;
  }
  classOfNext = name;
  classes.show(name);
}

byId("browse-yes").onclick = () => judge("yes", classes.takeTyped());
byId("browse-no").onclick = () => judge("no");
byId("browse-clear").onclick = () => judge("");

export const browse = {
  editor,
  history,
  get canAdd() {
    return Boolean(image) && !image.signedOff && !isUnreadable(image);
  },
  enter: () => list.load(),
  open,
  keys: { "/": () => byId("search").focus() },
  paintLayers: (pen) => paintCrowd(pen, image.marks, image.groups),
  paintTop(pen) {
    if (editor.selected) {
      paintMarks(pen, marksOf(editor.selected), true);
      paintGroup(pen, editor.selected);
    }
    editor.paint(pen);
  },
};
