// Browse: any image, who marked what on it, and a verdict on anything that catches the eye.
import { save } from "../api.js";
import { chip, offerClasses, tallyOfClasses } from "../classes.js";
import { amount, byId, onlyLatest, setPressed, write } from "../dom.js";
import { Editor } from "../editor.js";
import { isShown, paintCrowd, paintGroup, paintMarks } from "../layers.js";
import { isObject, loadScene, loadWholeScene } from "../image.js";
import { stage } from "../stage/stage.js";
import { shape, study } from "../study.js";
import { ImageList } from "./image-list.js";
import { standingOf, supportOf } from "./words.js";

let scene = null;
// The rows that this tab has saved here, for undoing, and the class of the next object added.
const saved = [];
let className = study.classes[0] ?? "";

const latest = onlyLatest();
const latestRefresh = onlyLatest();
const list = new ImageList((image) => (location.hash = `browse/${image}`));
const editor = new Editor({
  items: () => scene?.groups.filter(isShown) ?? [],
  select,
  add: (figure) => judge({ figure, verdict: "yes", class: className }),
});
const showClass = offerClasses(byId("browse-classes"), (name) => {
  className = name;
  if (editor.selected) judgeSelected("yes", name);
  else showClass(name);
});

const marksOf = (group) => scene.marks.filter((mark) => mark.group === group.id);

function select(group) {
  editor.selected = group;
  byId("browse-group").hidden = !group;
  byId("browse-hint").hidden = Boolean(group);
  byId("browse-verdicts").hidden = !group || scene.signedOff;
  byId("browse-classes").hidden = !study.classes.length || scene.signedOff || !(group || editor.drawing);
  showClass(group ? group.class : className);
  stage.repaintTop();
  if (!group) return;
  write({ "browse-standing": standingOf(group), "browse-support": supportOf(group, scene) });
  for (const verdict of ["yes", "no"]) setPressed(byId(`browse-${verdict}`), group.verdict === verdict);
  byId("browse-clear").disabled = group.row === null;
  byId("browse-who").replaceChildren(...marksOf(group).map((mark) => chip(mark.class, mark.user || "unknown")));
}

function show(loaded, bounds, isSelected) {
  scene = loaded;
  const objects = scene.groups.filter(isObject);
  write({
    "browse-name": scene.name,
    "browse-objects": amount(objects.length),
    "browse-misses": amount(scene.groups.filter((group) => !group.kept && !isObject(group)).length),
    "browse-marks": amount(scene.marks.length),
    "browse-viewers": scene.viewers ? amount(scene.viewers) : "?",
  });
  byId("browse-tally").replaceChildren(...tallyOfClasses(objects));
  byId("browse-signed").hidden = !scene.signedOff;
  byId("browse-add").hidden = !shape.drawn || scene.signedOff;
  byId("browse-undo").disabled = !saved.length;
  if (scene.signedOff) setAdding(false);
  list.setPresent(scene.image, objects.length);
  stage.show(scene, bounds);
  select(scene.groups.find(isSelected) ?? null);
}

/** The marks never change, so they are not asked for again. */
async function refresh(isSelected) {
  const loaded = await latestRefresh(loadScene(scene.image, { marks: false }));
  if (loaded?.image === scene.image && stage.view === browse) show({ ...loaded, marks: scene.marks }, null, isSelected);
}

async function judge(verdict) {
  const { image } = scene;
  const answer = await save("verdict", { image, ...verdict });
  if (!answer) return;
  saved.push({ image, row: answer.row });
  await refresh((group) => group.row === answer.row && !editor.drawing);
}

function judgeSelected(verdict, name = editor.selected.class) {
  const { id, figure } = editor.selected;
  return judge(id === null ? { figure, verdict, class: name } : { group: id, verdict, class: name });
}

async function withdraw({ image, row }) {
  if (!(await save("withdraw", { row }))) return;
  saved.splice(0, saved.length, ...saved.filter((each) => each.row !== row));
  const id = editor.selected?.id;
  if (image === scene.image) await refresh((group) => group.id === id && id !== null);
  else location.hash = `browse/${image}`;
}

function setAdding(isOn) {
  editor.drawing = isOn ? "new" : null;
  editor.abandon();
  setPressed(byId("browse-add"), isOn);
  write({ "browse-hint": isOn ? shape.advice : "Click an object or a near miss to see who marked it." });
}

byId("browse-yes").onclick = () => judgeSelected("yes");
byId("browse-no").onclick = () => judgeSelected("no");
byId("browse-clear").onclick = () => withdraw({ image: scene.image, row: editor.selected.row });
byId("browse-undo").onclick = () => withdraw(saved.at(-1));
byId("browse-add").onclick = () => {
  setAdding(!editor.drawing);
  select(null);
};

export const browse = {
  enter: () => list.load(),
  async open(image = scene?.image ?? list.first ?? 0, group = null) {
    setAdding(false);
    const loaded = await latest(loadWholeScene(image));
    if (loaded && stage.view === browse) show(loaded, loaded.frame, (each) => group !== null && each.id === group);
  },
  keys: {
    ".": () => editor.selectAnother(1),
    ",": () => editor.selectAnother(-1),
    "/": () => byId("search").focus(),
    i: () => shape.drawn && !scene.signedOff && editor.addInMiddle(),
    escape() {
      setAdding(false);
      select(null);
    },
  },
  editor,
  paintLayers: (pen) => paintCrowd(pen, scene.marks, scene.groups),
  paintTop(pen) {
    if (editor.selected) {
      paintMarks(pen, marksOf(editor.selected), true);
      paintGroup(pen, editor.selected);
    }
    editor.paint(pen);
  },
};
