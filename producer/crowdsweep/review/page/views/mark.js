// Mark: whole images, in the random order, each made right and then signed off.
import { attempt, get } from "../api.js";
import { ClassPicker, tallyOfClasses } from "../classes.js";
import { amount, byId, counted, element, onlyLatest, write } from "../dom.js";
import { Editor } from "../editor.js";
import { Glance } from "../glance.js";
import { History } from "../history.js";
import { isObject, isUnreadable, itemOf, loadWholeImage } from "../image.js";
import { paintCrowd, paintObject, revealObjects, shows } from "../layers.js";
import { stage } from "../stage/stage.js";
import { shape, study } from "../study.js";
import { showTools } from "../tools.js";
import { Draft } from "./draft.js";

const GLANCE_MILLISECONDS = 900;

let image = null;
let draft = null;
let classOfNext = study.classes[0] ?? "";
// How many sign-offs and changes of image are under way. Until they are done, nothing can be edited.
let underWay = 0;
// Those that this tab has shown, by their places, so that an undo can go back to one.
const drafts = new Map();

const latest = onlyLatest();
const history = new History(showTools);
const glance = new Glance(GLANCE_MILLISECONDS, showState);
const classes = new ClassPicker(byId("mark-classes"), chooseClass, () => true);
const editor = new Editor(
  {
    items: () => (shows("objects") ? draft.state.objects : []),
    add,
    change: (item, figure) => replace(item, { figure, class: item.class }),
    remove: (item) => setObjects(draft.state.objects.filter((each) => each !== item)),
    refresh: showState,
  },
  history,
);

// Blind, an image starts empty, so there is nothing to select.
if (study.blind && shape.drawn) editor.mode = "add";

// Actions

/** Changes the draft's state, undoably. Any `andThen` is run once that is saved, also after a redo. */
function act(changes, andThen) {
  const own = draft;
  const before = own.state;
  const after = { ...before, ...changes };
  history.record({ draft: own, undo: () => restore(own, before), redo: () => restore(own, after, andThen) });
  return apply(after, andThen);
}

async function apply(state, andThen) {
  revealObjects();
  const saved = draft.set(state);
  if (!andThen) return;
  await whileBusy(async () => {
    if (await saved) await attempt(andThen());
  });
}

/** What is undone on another image is undone in sight. */
async function restore(own, state, andThen) {
  if (own !== draft) await open(own.status.place);
  if (own !== draft || stage.view !== mark) return false;
  editor.cancelDrag();
  await apply(state, andThen);
  return true;
}

function setObjects(objects) {
  act({ objects });
}

function add(figure) {
  const item = itemOf({ figure, class: classOfNext });
  setObjects([...draft.state.objects, item]);
  if (editor.mode === "select") editor.select(item);
}

function replace(old, fields) {
  const item = itemOf(fields);
  setObjects(draft.state.objects.map((each) => (each === old ? item : each)));
  editor.select(item);
}

/** For the selected object or, with none, for those that are added from now on. */
function chooseClass(name) {
  const { selected } = editor;
  if (!selected) classOfNext = name;
  else if (editor.canChange && !mark.isBusy && selected.class !== name) {
    replace(selected, { figure: selected.figure, class: name });
  }
  showState();
}

async function goOn() {
  if (draft.status.next !== null && stage.view === mark) await open(draft.status.next, true);
}

async function step(by) {
  const place = draft.status.place + by;
  if (place >= 0 && place < draft.status.images) await open(place);
}

// Images

/** What it leaves on the screen has to be seen before it can be signed off. */
async function whileBusy(work) {
  underWay++;
  glance.interrupt();
  try {
    await work();
  } finally {
    underWay--;
    if (!underWay) glance.begin();
  }
}

async function load(place, skipsUnreadable) {
  const marked = await get(`marking/${place}`);
  const loaded = await loadWholeImage(marked.image, { crowd: !study.blind });
  const hasAnother = marked.next !== null && marked.next !== marked.place;
  if (skipsUnreadable && isUnreadable(loaded) && hasAnother) return load(marked.next, true);
  return { marked, loaded };
}

/** This tab's own draft and its history still hold, unless another tab has changed the image. */
function draftOf(marked) {
  const fresh = new Draft(marked, { changed: showDraft, refused: recover });
  const known = drafts.get(marked.place);
  // An untouched image may start from the crowd's objects, which a verdict may have changed since.
  const isOwnWork = marked.revision > 0 || study.blind;
  if (isOwnWork && known?.status.revision === marked.revision) {
    known.status = fresh.status;
    return known;
  }
  if (known) history.forget((action) => action.draft === known);
  drafts.set(marked.place, fresh);
  return fresh;
}

/** With no place, the first image that is not signed off. */
function open(place = "next", skipsUnreadable = place === "next") {
  return whileBusy(async () => {
    await draft?.settled();
    const found = await latest(load(place, skipsUnreadable));
    if (!found || stage.view !== mark) return;
    const earlier = draft;
    image = found.loaded;
    draft = draftOf(found.marked);
    window.history.replaceState(null, "", `#mark/${draft.status.place}`);
    stage.show(image, image.frame);
    revealObjects();
    if (draft.status.place !== earlier?.status.place || !editor.hasOpenOutline) editor.reset();
    if (obstacle()) editor.setMode("select");
  });
}

/** The history of a refused change leads nowhere. If another tab was the cause, its objects are fetched. */
async function recover(own) {
  history.forget((action) => action.draft === own);
  const marked = await get(`marking/${own.status.place}`).catch(() => null);
  if (marked && marked.revision !== own.status.revision && own === draft) await open(marked.place);
}

// What the panel says

/** Why this image cannot be marked, or "". */
function obstacle() {
  if (isUnreadable(image)) return "Its picture cannot be read, so it cannot be signed off.";
  if (study.blind && !study.hasPictures) return "Marking needs the pictures. Start the review again with --images.";
  return "";
}

function advice() {
  if (editor.hasOpenOutline) return "Enter closes the outline, Backspace takes back a corner, and Esc drops it.";
  if (editor.mode === "part") return "Start inside the outline for a hole, or outside it for another part.";
  if (editor.mode === "add" && shape.isClicked) return shape.advice;
  if (editor.mode === "add") return `${shape.advice} Pan with Space, the right button or two fingers.`;
  if (!editor.selected) return "Choose Add to mark objects, or click one to select it.";
  if (shape.withoutHandle) return "Drag it, a corner or a side. Double-click a corner to remove it.";
  return shape.handles ? "Drag it to move it, or a handle to resize it." : "Drag it to move it.";
}

function signOffLabel() {
  const count = draft.state.objects.length;
  if (draft.isSignedOff) return "Signed off";
  return count ? `Sign off ${counted(count, "object")}` : "Sign off as empty";
}

function signOffAdvice() {
  if (editor.hasOpenOutline) return "First close the outline, or drop it.";
  if (obstacle()) return obstacle();
  if (image.ownedByOthers.length) return "That says that every object whose middle is outside the shade is marked.";
  return "That says that every object here is marked, and nothing else is.";
}

function showDraft(own) {
  if (own !== draft || stage.view !== mark) return;
  if (editor.selected && !draft.state.objects.includes(editor.selected)) editor.select(null);
  editor.hover(null);
  showState();
  stage.repaint();
}

function showState() {
  showTools();
  if (!draft) return;
  const { status, state } = draft;
  const origin = status.blind ? "marked blind" : "begun from the crowd's";
  const others = status.otherExperts.join(" and ");
  write({
    "mark-name": image.name,
    "mark-facts": `${counted(state.objects.length, "object")} · ${origin}`,
    "mark-others": others && `Signed off by ${others}. What you sign off here is kept beside that.`,
    "mark-class-of": editor.selected ? "Class of the selected object" : "Class of the next object",
    "mark-advice": advice(),
    "mark-sign-label": signOffLabel(),
    "mark-sign-advice": signOffAdvice(),
    "mark-place": `${amount(status.place + 1)} of ${amount(status.images)}`,
    "mark-done": amount(status.done),
    "mark-all": `signed off, of ${counted(status.images, "image")}`,
  });
  classes.show(editor.selected?.class ?? classOfNext);
  byId("mark-tally").replaceChildren(...tallyOfClasses(state.objects));
  byId("mark-panel").ariaBusy = !glance.isOver;
  byId("mark-sign").disabled = !glance.isOver || draft.isSignedOff || editor.hasOpenOutline || Boolean(obstacle());
  byId("mark-withdraw").hidden = state.signedOff === null;
  byId("mark-withdraw").disabled = !glance.isOver || editor.hasOpenOutline;
  byId("mark-changed").hidden = !draft.hasChangedSinceSignOff;
  byId("mark-previous").disabled = status.place === 0 || editor.hasOpenOutline;
  byId("mark-next").disabled = status.place === status.images - 1 || editor.hasOpenOutline;
  showWhatIsLeft();
}

function showWhatIsLeft() {
  const { changed, place, next, done } = draft.status;
  const elsewhere = changed.filter((each) => each.place !== place);
  const links = elsewhere.map((each) => element("li", {}, element("a", { href: `#mark/${each.place}` }, each.name)));
  byId("mark-elsewhere").hidden = !links.length;
  byId("mark-elsewhere-list").replaceChildren(...links);
  byId("mark-finished").hidden = next !== null || done === 0 || changed.length > 0;
}

function describeSample() {
  if (!study.lackingPictures) return "The order is random. Leave none out, and they are a fair sample of the study.";
  const lacking = counted(study.lackingPictures, "image");
  return `The order is random, but leaves out ${lacking} with no picture. So these may be no fair sample of the study.`;
}

write({ "mark-sample": describeSample() });
for (const [purpose, command] of Object.entries(study.nextSteps)) {
  byId("mark-finished").append(element("p", {}, `${purpose}:`), element("code", {}, command));
}
// Each takes its turn, so that an undo that follows at once finds it done.
byId("mark-sign").onclick = () => history.inTurn(() => act({ signedOff: draft.state.objects }, goOn));
byId("mark-withdraw").onclick = () => history.inTurn(() => act({ signedOff: null }, () => {}));
byId("mark-previous").onclick = () => history.inTurn(() => step(-1));
byId("mark-next").onclick = () => history.inTurn(() => step(1));

export const mark = {
  editor,
  history,
  canChange: true,
  get canAdd() {
    return Boolean(image) && !obstacle();
  },
  get isBusy() {
    return underWay > 0;
  },
  /** On coming back from another view, an image that was being worked on is still the one. */
  open(place) {
    const isUnfinished = draft && !draft.isSignedOff && (draft.status.revision > 0 || editor.hasOpenOutline);
    return open(place ?? (isUnfinished ? draft.status.place : "next"));
  },
  paintLayers(pen) {
    const misses = image.groups.filter((group) => !group.kept && !isObject(group));
    paintCrowd(pen, image.marks, misses);
    if (!shows("objects")) return;
    for (const item of draft.state.objects) paintObject(pen, item);
  },
  paintTop: (pen) => editor.paint(pen),
};
