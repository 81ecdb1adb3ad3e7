// Starts the page, and shows the view that the address names: #browse/IMAGE/GROUP, #check or #mark/PLACE.
import { byId, element, setPressed, write } from "./dom.js";
import "./keys.js";
import { stage } from "./stage/stage.js";
import { study } from "./study.js";
import { browse } from "./views/browse.js";
import { check } from "./views/check.js";
import { mark } from "./views/mark.js";

const VIEWS = { browse, check, mark };

async function followAddress() {
  const [named, ...numbers] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, named) ? named : study.blind ? "mark" : "browse";
  const view = VIEWS[name];
  if (stage.view !== view) {
    document.body.dataset.view = name;
    for (const link of byId("views").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    stage.show(null);
    stage.view = view;
    // Until the view has something to show, its buttons would act on nothing.
    byId("work").inert = true;
    await view.enter?.();
  }
  byId("work").scrollTop = 0;
  await view.open(...numbers.map(Number));
  if (stage.view === view) byId("work").inert = false;
}

byId("zoom-in").onclick = () => stage.nudge([0, 0], 1.5);
byId("zoom-out").onclick = () => stage.nudge([0, 0], 1 / 1.5);
byId("fit").onclick = () => stage.fit();
byId("bare").onclick = () => setPressed(byId("bare"), byId("surface").classList.toggle("bare"));
byId("brightness").oninput = ({ target }) => (byId("picture").style.filter = `brightness(${2 ** target.value})`);
byId("brightness").onpointerup = ({ target }) => target.blur();
byId("help").onclick = () => byId("keys").showModal();

document.title = `${study.name} · crowdsweep review`;
document.body.classList.toggle("blind", study.blind);
document.body.classList.toggle("no-pictures", !study.hasPictures);
write({ study: study.name, reviewer: study.reviewer });
byId("class-names").append(...study.classes.map((value) => element("option", { value })));
// Over a picture, the marks would hide what there is to see.
byId("show-marks").checked = !study.hasPictures;

addEventListener("hashchange", followAddress);
followAddress();
