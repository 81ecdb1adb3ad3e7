// Mark: whole images, in the random order, each made right and then signed off.
import { get } from "../api.js";
import { offerClasses } from "../classes.js";
import { amount, byId, counted, onlyLatest, setPressed, write } from "../dom.js";
import { Editor } from "../editor.js";
import { paintCrowd, paintObject, shows } from "../layers.js";
import { isObject, itemOf, loadWholeScene } from "../image.js";
import { stage } from "../stage/stage.js";
import { shape, study } from "../study.js";
import { Sheet } from "./draft.js";

let sheet = null;
let scene = null;
let className = study.classes[0] ?? "";
// From the click that signs off until the next image shows, nothing can be changed.
let isLeaving = false;

const latest = onlyLatest();
const editor = new Editor({
  items: () => (shows("objects") && sheet?.objects) || [],
  select,
  add: (figure) => replace(null, { figure, class: className }),
  change: (item, figure) => replace(item, { figure, class: item.class }),
});
const showClass = offerClasses(byId("mark-classes"), (name) => {
  className = name;
  if (editor.selected) replace(editor.selected, { figure: editor.selected.figure, class: name });
  showState();
});

/** With no `old` it adds, and with no `fields` it deletes. */
function replace(old, fields) {
  if (isLeaving) return;
  const item = fields && itemOf(fields);
  editor.selected = item;
  if (!old || !item) editor.handle = null;
  if (editor.drawing === "part") editor.drawing = null;
  byId("show-objects").checked = true;
  sheet.set(old ? sheet.objects.flatMap((each) => (each === old ? (item ?? []) : each)) : [...sheet.objects, item]);
}

function select(item) {
  Object.assign(editor, { selected: item, handle: null });
  showState();
  stage.repaintTop();
}

function setDrawing(what) {
  editor.drawing = editor.drawing === what ? null : what;
  editor.abandon();
  showState();
}

function adviceNow() {
  if (editor.drawing === "part") return "Start inside the outline for a hole, or outside it for another part.";
  if (editor.drawing) return shape.advice + (shape.isClicked ? "" : " Pan with the right button, or two fingers.");
  if (editor.selected && shape.withoutHandle) return "Drag a corner or a side. Double-click a corner to remove it.";
  return `Press Add to mark objects. Click one to select it, and drag it to move it${shape.handles ? ", or a handle to resize it" : ""}.`;
}

function showState() {
  if (!sheet.objects.includes(editor.selected)) editor.selected = null;
  if (!editor.selected && editor.drawing === "part") editor.drawing = null;
  const { signedOff, hasDraft, place, images } = sheet;
  const origin = sheet.blind ? "marked blind" : "begun from the crowd's";
  write({
    "mark-name": scene.name,
    "mark-facts": `${counted(sheet.objects.length, "object")} · ${origin}`,
    "mark-place": `${amount(place + 1)} of ${amount(images)}`,
    "mark-done": amount(sheet.done),
    "mark-all": `signed off, of ${counted(images, "image")}`,
    "mark-advice": adviceNow(),
    "mark-state": !signedOff ? "" : hasDraft ? "Changed since it was signed off. Sign it off again." : "Signed off.",
  });
  setPressed(byId("mark-add"), editor.drawing === "new");
  setPressed(byId("mark-part"), editor.drawing === "part");
  showClass(editor.selected?.class ?? className);
  byId("mark-delete").disabled = byId("mark-part").disabled = !editor.selected;
  byId("mark-undo").disabled = !sheet.canUndo;
  byId("mark-previous").disabled = place === 0;
  byId("mark-next").disabled = place === images - 1;
  byId("mark-withdraw").hidden = !signedOff;
}

async function load(place) {
  const state = await get(`sheet/${place}`);
  return { state, scene: await loadWholeScene(state.image, { crowd: !study.blind }) };
}

function goTo(place) {
  if (location.hash === `#mark/${place}`) mark.open(place);
  else location.hash = `mark/${place}`;
}

write({
  "mark-sample": study.lackingPictures
    ? `The order is random, but leaves out ${counted(study.lackingPictures, "image")} with no picture. So these may be no fair sample of the study.`
    : "The order is random. Leave none out, and they are a fair sample of the study.",
});
byId("mark-add").hidden = !shape.drawn;
byId("mark-part").hidden = !shape.withPath;
byId("mark-add").onclick = () => setDrawing("new");
byId("mark-part").onclick = () => setDrawing("part");
byId("mark-delete").onclick = () => replace(editor.selected, null);
byId("mark-undo").onclick = () => isLeaving || sheet.undo();
byId("mark-previous").onclick = () => goTo(sheet.place - 1);
byId("mark-next").onclick = () => goTo(sheet.place + 1);
byId("mark-withdraw").onclick = () => sheet.withdraw();
byId("mark-sign").onclick = async () => {
  if (isLeaving) return;
  isLeaving = true;
  if ((await sheet.signOff()) && sheet.next !== null && stage.view === mark) goTo(sheet.next);
  else isLeaving = false;
};

export const mark = {
  /** With no place, the first image that is not signed off. */
  async open(place = "next") {
    isLeaving = true;
    await sheet?.settled();
    const loaded = await latest(load(place));
    if (!loaded || stage.view !== mark) return;
    scene = loaded.scene;
    sheet = new Sheet(loaded.state, () => {
      showState();
      stage.repaint();
    });
    history.replaceState(null, "", `#mark/${sheet.place}`);
    isLeaving = false;
    editor.abandon();
    stage.show(scene, scene.frame);
    select(null);
  },
  keys: {
    ".": () => editor.selectAnother(1),
    ",": () => editor.selectAnother(-1),
    i: () => shape.drawn && editor.addInMiddle(),
    r: () => editor.takeNextHandle(),
    backspace: () => byId("mark-delete").click(),
    escape() {
      setDrawing(null);
      select(null);
    },
  },
  editor,
  paintLayers(pen) {
    paintCrowd(
      pen,
      scene.marks,
      scene.groups.filter((group) => !group.kept && !isObject(group)),
    );
    for (const item of editor.owner.items()) paintObject(pen, item);
  },
  paintTop: (pen) => editor.paint(pen),
};
