// The keyboard. A key presses the button in sight that names it in `data-key`, or does what the view or the editor says.
import { stage } from "./stage/stage.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
// In pixels, and ten times as far with Shift.
const PAN_STEP = 30;
const MOVE_STEP = 1;
// Only these act again while they are held. Any other would answer, or undo, one thing after another.
const REPEATING = new Set([...Object.keys(ARROWS), "+", "=", "-", ".", ","]);

const EDITOR_KEYS = {
  escape: (editor) => editor.escape(),
  backspace: (editor) => editor.backspace(),
  ".": (editor) => editor.selectAnother(1),
  ",": (editor) => editor.selectAnother(-1),
  r: (editor) => editor.takeNextHandle(),
  i: (editor) => stage.view.canAdd && editor.addInMiddle(),
};

/** In lower case, or "undo" or "redo". Null for a shortcut of the browser's. */
function nameOf(event) {
  const key = event.key.toLowerCase();
  const isCommand = event.ctrlKey || event.metaKey;
  if (event.altKey) return null;
  const undoKey = isCommand ? "z" : "u";
  if (key === undoKey) return event.shiftKey ? "redo" : "undo";
  if (isCommand) return key === "y" ? "redo" : null;
  return key;
}

function followArrow([x, y], isFar) {
  const steps = isFar ? 10 : 1;
  const by = (step) => [x * step * steps, y * step * steps];
  if (stage.editor?.canChange) stage.editor.nudge(by(MOVE_STEP));
  else stage.nudge(by(-PAN_STEP));
}

function buttonFor(key) {
  const buttons = [...document.querySelectorAll("[data-key]")];
  return buttons.find((button) => button.dataset.key.split(" ").includes(key) && button.offsetParent);
}

function actionFor(key, event) {
  const { editor, view } = stage;
  // In the middle of a drag one can give it up, or choose the class of what is being drawn.
  const isClassOfNext = editor?.mode === "add" && /^[1-9]$/.test(key);
  if (editor?.isDragging && key !== "escape" && !isClassOfNext) return null;
  if (Object.hasOwn(ARROWS, key)) return () => followArrow(ARROWS[key], event.shiftKey);
  const button = buttonFor(key);
  if (button) return () => button.click();
  if (editor && Object.hasOwn(EDITOR_KEYS, key)) return () => EDITOR_KEYS[key](editor);
  return view.keys?.[key];
}

addEventListener("keydown", (event) => {
  const key = nameOf(event);
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (key === "escape") event.target.blur();
    return;
  }
  if (!key || document.querySelector("dialog[open], [inert]")) return;
  // Enter or Space, if held, would press a button that has the focus again and again.
  if (event.repeat && event.target.matches("button") && (key === "enter" || key === " ")) event.preventDefault();
  const action = actionFor(key, event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.has(key)) action();
});

// A button that kept the focus after a click would be pressed again by Space or Enter.
addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  document.activeElement.blur();
});
