// Starts the page, and shows the view that the address names: #browse/IMAGE/GROUP, #map/SCENE, #check or #mark/PLACE.
import { byId, counted, element, write } from "./dom.js";
import "./keys.js";
import { stage } from "./stage/stage.js";
import { study } from "./study.js";
import { showTools } from "./tools.js";
import { browse } from "./views/browse.js";
import { check } from "./views/check.js";
import { map } from "./views/map.js";
import { mark } from "./views/mark.js";

const VIEWS = { browse, check, map, mark };
// A blind review opens where it shows nothing of the crowd's.
const FIRST_VIEW = study.blind && study.hasPictures ? "mark" : "browse";

async function followAddress() {
  const [named, ...numbers] = location.hash.slice(1).split("/");
  let name = Object.hasOwn(VIEWS, named) ? named : FIRST_VIEW;
  if (name === "browse" && !numbers.length && study.scenes.length) name = "map";
  const view = VIEWS[name];
  if (stage.view !== view) {
    document.body.dataset.view = name;
    const tab = `#${view.tab ?? name}`;
    for (const link of byId("views").children) link.ariaCurrent = link.hash === tab ? "page" : null;
    stage.show(null);
    stage.view = view;
    // Until the view has something to show, its buttons would act on nothing.
    byId("work").inert = true;
    await view.enter?.();
  }
  byId("work").scrollTop = 0;
  await view.open(...numbers.map(Number));
  if (stage.view !== view) return;
  byId("work").inert = false;
  showTools();
}

/** All that the terminal said of the study is one click away, and a doubt is in plain sight. */
function showFindings() {
  const { findings } = study;
  const doubts = findings.filter(({ severity }) => severity === "doubt");
  const rows = findings.map(({ severity, text }) => element("li", { className: severity }, text));
  byId("findings-list").append(...rows);
  byId("findings-open").hidden = !findings.length;
  byId("findings-open").classList.toggle("warning", findings.some(({ severity }) => severity !== "note"));
  byId("doubt").hidden = !doubts.length;
  write({ "findings-open": counted(findings.length, "note"), "doubt-text": doubts[0]?.text ?? "" });
  byId("findings-open").onclick = () => byId("findings").showModal();
  byId("doubt-more").onclick = () => byId("findings").showModal();
}

byId("zoom-in").onclick = () => stage.nudge([0, 0], 1.5);
byId("zoom-out").onclick = () => stage.nudge([0, 0], 1 / 1.5);
byId("fit").onclick = () => stage.fit();
byId("brightness").oninput = ({ target }) => {
  byId("picture").style.filter = `brightness(${2 ** target.value})`;
};
byId("brightness").onpointerup = ({ target }) => target.blur();
byId("help").onclick = () => byId("keys").showModal();

document.title = `${study.name} · crowdsweep review`;
document.body.classList.toggle("blind", study.blind);
document.body.classList.toggle("no-pictures", !study.hasPictures);
write({ study: study.name, reviewer: study.reviewer });
showFindings();

addEventListener("hashchange", followAddress);
followAddress();
