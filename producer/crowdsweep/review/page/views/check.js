// Check: the doubtful groups, one by one.
import { get, save } from "../api.js";
import { offerClasses } from "../classes.js";
import { amount, byId, counted, element, write } from "../dom.js";
import { paintCrowd } from "../layers.js";
import { loadScene } from "../image.js";
import { centreOf, distance, grown } from "../shapes/plane.js";
import { stage } from "../stage/stage.js";
import { YELLOW, shape, study } from "../study.js";
import { standingOf, supportOf } from "./words.js";

const FETCHED_AHEAD = 3;
// Of a full run of latest verdicts, fewer changes than this share say that the doubtful part is over.
const FEW_CHANGES = 0.1;

// The questions to come, the present one first. Each has its rank in doubt, its image and its group.
let questions = [];
let present = null;
let progress = null;
// What this tab has answered or skipped, for undoing.
const answered = [];
// The reviewer's zoom carries over from one crop to the next.
let closeness = 1;

const panel = byId("check-panel");
const showClass = offerClasses(byId("check-classes"), (name) => answer("yes", name));

/** A few times the group's size. A point has none, so its crop is the closer, the nearer its neighbours are. */
function cropAround({ scene, group: { bounds } }) {
  const size = Math.max(bounds[2] - bounds[0], bounds[3] - bounds[1]);
  const centre = centreOf(bounds);
  const gaps = scene.groups.map((each) => distance(centre, centreOf(each.bounds))).sort((a, b) => a - b);
  const room = Math.max(4 * study.reach, Math.min(7 * study.reach, 3 * (gaps[3] ?? Infinity)));
  return grown([...centre, ...centre], Math.max(1.8 * size, study.hasArea ? 0 : room) / closeness);
}

async function load({ image, group: id }) {
  const scene = await loadScene(image, { around: id });
  const group = scene.groups.find((each) => each.id === id);
  await stage.prepare(scene, cropAround({ scene, group }));
  return { scene, group };
}

function fetchAhead(question) {
  question.loaded ??= load(question).catch((refusal) => {
    question.loaded = null;
    throw refusal;
  });
  return question.loaded;
}

function showProgress({ checked, groups, latest, run }) {
  const changes = latest.filter(Boolean).length;
  const isDry = latest.length === run && changes < FEW_CHANGES * run;
  write({
    "check-done": amount(checked),
    "check-all": `checked, of ${counted(groups, "group")}`,
    "check-changes": latest.length > 1 ? `${changes} of the latest ${latest.length} changed the catalogue.` : "",
    "check-advice": isDry ? "Few still do, so this is a good time to stop." : "Stop when few verdicts change anything.",
  });
  byId("check-advice").classList.toggle("good", isDry);
  const cellOf = (_, place) => element("i", { className: { true: "changed", false: "same" }[latest[place]] ?? "" });
  byId("check-run").replaceChildren(...Array.from({ length: run }, cellOf));
}

async function fetchQuestions(start) {
  const found = await get("doubtful", { start });
  questions.push(...found.questions);
  progress = found.progress;
}

async function ask() {
  if (present) closeness *= stage.closeness;
  if (questions.length && questions.length <= FETCHED_AHEAD + 1) await fetchQuestions(questions.at(-1).rank + 1);
  const loaded = questions.length ? await fetchAhead(questions[0]) : null;
  if (stage.view !== check) return;
  present = loaded;
  showProgress(progress);
  byId("check-question").hidden = !present;
  byId("check-over").hidden = Boolean(present);
  byId("check-undo").disabled = !answered.length;
  if (!present) return stage.show(null);
  const { scene, group } = present;
  write({ "check-standing": standingOf(group), "check-support": supportOf(group, scene), "check-image": scene.name });
  byId("check-image").href = `#browse/${scene.image}/${group.id}`;
  showClass(group.class);
  stage.show(scene, cropAround(present));
  questions.slice(1, FETCHED_AHEAD + 1).forEach(fetchAhead);
}

/** One step at a time: a key that is pressed before the next crop shows must not answer it. */
async function step(work) {
  if (panel.ariaBusy === "true") return;
  panel.ariaBusy = true;
  try {
    await work();
    await ask();
  } finally {
    panel.ariaBusy = false;
  }
}

/** What was fetched of an image is out of date once a verdict falls on it. */
function noteChange({ image }, saved) {
  for (const question of questions) if (question.image === image) question.loaded = null;
  progress = saved.progress;
}

function answer(verdict, name = present?.group.class) {
  return step(async () => {
    if (!present || present.group.id !== questions[0]?.group) return;
    const { rank, image, group } = questions[0];
    const saved = verdict ? await save("verdict", { image, group, verdict, class: name }) : {};
    if (!saved) return;
    answered.push({ question: { rank, image, group }, row: saved.row });
    questions.shift();
    if (verdict) noteChange({ image }, saved);
  });
}

function undo() {
  return step(async () => {
    const { question, row } = answered.at(-1);
    const saved = row === undefined ? {} : await save("withdraw", { row });
    if (!saved) return;
    answered.pop();
    questions = [question, ...questions.filter((each) => each.group !== question.group)];
    if (saved.progress) noteChange(question, saved);
  });
}

byId("check-yes").onclick = () => answer("yes");
byId("check-no").onclick = () => answer("no");
byId("check-skip").onclick = () => answer(null);
byId("check-undo").onclick = undo;

export const check = {
  open() {
    present = null;
    return step(async () => {
      questions = [];
      await fetchQuestions(0);
    });
  },
  paintLayers(pen) {
    const { scene, group } = present ?? {};
    if (!group) return;
    const others = scene.groups.filter((each) => each !== group);
    paintCrowd(pen, scene.marks, others);
    // A ring would hide what is asked about.
    if (shape.isClicked) pen.handle(group.figure, 4, YELLOW);
    else pen.outline(group, YELLOW, { dash: group.kept ? [] : [4, 3] });
  },
  paintTop(pen) {
    if (!present) return;
    pen.spotlight(present.group);
    pen.brackets(present.group);
  },
};
