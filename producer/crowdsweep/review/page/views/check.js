// Check: the doubtful groups, one by one.
import { attempt, get, save } from "../api.js";
import { ClassPicker } from "../classes.js";
import { amount, byId, counted, element, write } from "../dom.js";
import { Glance } from "../glance.js";
import { History } from "../history.js";
import { isUnreadable, loadImage } from "../image.js";
import { paintCrowd, revealObjects } from "../layers.js";
import { centreOf, distance, grown } from "../shapes/plane.js";
import { stage } from "../stage/stage.js";
import { YELLOW, shape, study } from "../study.js";
import { showTools } from "../tools.js";
import { statusOf, supportOf } from "./words.js";

const GLANCE_MILLISECONDS = 400;
// Of a full run of latest verdicts, fewer changes than this share say that the doubtful part is over.
const FEW_CHANGES = 0.1;

// The question in sight: its rank in doubt, its image and its group. Null when none is left.
let present = null;
// The rank from which the next question is sought.
let start = 0;
// The reviewer's zoom carries over from one crop to the next.
let closeness = 1;
const prefetched = new Set();

const history = new History(showTools);
const classes = new ClassPicker(byId("check-classes"), (name) => answer("yes", name));
const glance = new Glance(GLANCE_MILLISECONDS, () => {
  byId("check-answers").disabled = !glance.isOver;
  byId("check-panel").ariaBusy = !glance.isOver;
});

/** A few times the group's size. A point has none, so its crop is the closer, the nearer its neighbours are. */
function cropAround(image, { bounds }) {
  const size = Math.max(bounds[2] - bounds[0], bounds[3] - bounds[1]);
  const centre = centreOf(bounds);
  let half = 1.8 * size;
  if (!study.hasArea) {
    const gaps = image.groups.map((each) => distance(centre, centreOf(each.bounds))).sort((a, b) => a - b);
    const crowding = 3 * (gaps[3] ?? Infinity);
    half = Math.max(half, 4 * study.reach, Math.min(7 * study.reach, crowding));
  }
  return grown([...centre, ...centre], half / closeness);
}

async function load(question) {
  const image = await loadImage(question.image, { around: question.group });
  const group = image.groups.find((each) => each.id === question.group);
  await stage.prepare(image, cropAround(image, group));
  return { ...question, image, group };
}

/** Only the pictures are kept. A question is described when its turn comes, as another tab may have changed it. */
function prefetch(question) {
  if (prefetched.has(question.group)) return;
  prefetched.add(question.group);
  load(question).catch(() => prefetched.delete(question.group));
}

function barOf(hasChanged) {
  if (hasChanged === undefined) return element("i", {});
  return element("i", { className: hasChanged ? "changed" : "same" });
}

function showProgress({ checked, groups, setAside, latest, run }) {
  const changes = latest.filter(Boolean).length;
  const isTimeToStop = latest.length === run && changes < FEW_CHANGES * run;
  let advice = "Stop when few verdicts change anything.";
  if (isTimeToStop) advice = "Few still do, so this is a good time to stop.";
  write({
    "check-done": amount(checked),
    "check-all": `checked, of ${counted(groups, "group")}`,
    "check-changes": latest.length > 1 ? `${changes} of the latest ${latest.length} changed the catalogue.` : "",
    "check-advice": advice,
    "check-set-aside": setAside ? `${counted(setAside, "earlier verdict")} set aside, as the marks have changed.` : "",
  });
  byId("check-advice").classList.toggle("good", isTimeToStop);
  byId("check-run").replaceChildren(...Array.from({ length: run }, (_, place) => barOf(latest[place])));
}

function showQuestion(question) {
  const isSame = stage.image && question?.group.id === present?.group.id;
  if (stage.image && !isSame) closeness *= stage.closeness;
  present = question;
  byId("check-question").hidden = !present;
  byId("check-over").hidden = Boolean(present);
  if (!isSame || !glance.isOver) glance.begin();
  if (!present) {
    stage.show(null);
    return;
  }
  const { image, group } = present;
  write({ "check-status": statusOf(group), "check-support": supportOf(group, image), "check-image": image.name });
  byId("check-image").href = `#browse/${image.number}/${group.id}`;
  byId("check-again").hidden = !present.isAskedAgain;
  classes.show(group.class);
  revealObjects();
  stage.show(image, isSame ? null : cropAround(image, group));
}

/** Shows the first question from `start` on that has no answer by now, and whose picture can be read. */
async function ask() {
  const found = await get("questions", { start });
  const [first, ...later] = found.questions;
  const question = first ? await load(first) : null;
  if (stage.view !== check) return;
  if (question && isUnreadable(question.image)) {
    start = question.rank + 1;
    await ask();
    return;
  }
  showProgress(found);
  showQuestion(question);
  later.forEach(prefetch);
}

/** Nothing can be answered until that question shows. If it cannot be fetched, the banner says why. */
async function goTo(rank) {
  glance.interrupt();
  start = rank;
  await attempt(ask());
}

async function replay(direction, change, rank) {
  glance.interrupt();
  if (change !== null && !(await save(direction, { change }))) {
    glance.begin();
    return false;
  }
  await goTo(rank);
  return true;
}

/** A verdict of null skips. With no class, the group keeps the one that it has. */
function answer(verdict, className = "") {
  if (!glance.isOver || !present) return;
  const { rank, image, group } = present;
  glance.interrupt();
  history.inTurn(async () => {
    glance.interrupt();
    let saved = { change: null };
    if (verdict) saved = await save("verdict", { image: image.number, group: group.id, verdict, class: className });
    if (!saved) {
      glance.begin();
      return;
    }
    const { change } = saved;
    history.record({ undo: () => replay("undo", change, rank), redo: () => replay("redo", change, rank + 1) });
    await goTo(rank + 1);
  });
}

/** A class that was typed for one group must not pass to the next, whatever the answer. */
function answerByButton(verdict) {
  answer(verdict, classes.takeTyped());
}

byId("check-yes").onclick = () => answerByButton("yes");
byId("check-no").onclick = () => answerByButton("no");
byId("check-skip").onclick = () => answerByButton(null);
byId("check-restart").onclick = () => history.inTurn(() => goTo(0));

// The question in sight may have been answered in another tab.
addEventListener("focus", () => {
  if (stage.view === check) history.inTurn(ask);
});

export const check = {
  history,
  open: () => history.inTurn(() => goTo(start)),
  paintLayers(pen) {
    const { image, group } = present;
    const others = image.groups.filter((each) => each !== group);
    paintCrowd(pen, image.marks, others);
    // A ring would hide what is asked about.
    if (shape.isClicked) pen.handle(group.figure, 4, YELLOW);
    else pen.outline(group, YELLOW, { dash: group.kept ? [] : [4, 3] });
  },
  paintTop(pen) {
    pen.spotlight(present.group);
    pen.brackets(present.group);
    pen.label(present.group);
  },
};
