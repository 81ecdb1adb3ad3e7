// The keyboard. A key presses the button in sight that names it in `data-key`, or does what the view says.
import { stage } from "./stage/stage.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
// In pixels, and ten times as far with Shift.
const PAN_STEP = 30;
const MOVE_STEP = 1;

function followArrow([x, y], isFar) {
  const { editor } = stage.view;
  const by = (step) => [x, y].map((each) => each * step * (isFar ? 10 : 1));
  if (editor?.selected && editor.owner.change) editor.nudge(by(MOVE_STEP));
  else stage.nudge(by(-PAN_STEP));
}

function actionFor(key, event) {
  if (key in ARROWS) return () => followArrow(ARROWS[key], event.shiftKey);
  const buttons = [...document.querySelectorAll("[data-key]")];
  const button = buttons.find((each) => each.dataset.key.split(" ").includes(key) && each.offsetParent);
  // A key that is held down must not answer one group after another.
  if (button) return () => (!event.repeat || "repeats" in button.dataset) && button.click();
  return stage.scene && stage.view.keys?.[key];
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isCommand = event.ctrlKey || event.metaKey;
  if (event.target.matches("input:not([type=checkbox]), select")) return key === "escape" && event.target.blur();
  if (event.altKey || (isCommand && key !== "z") || document.querySelector("dialog[open], [inert]")) return;
  const action = actionFor(isCommand ? "u" : key, event);
  if (!action) return;
  event.preventDefault();
  action();
});
