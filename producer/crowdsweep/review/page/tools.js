// The row of tools above the stage. They act on the `editor` and the `history` of whichever view is in use.
import { byId, setPressed } from "./dom.js";
import { stage } from "./stage/stage.js";
import { shape } from "./study.js";

export function showTools() {
  const { history, canAdd, canChange } = stage.view;
  const { editor } = stage;
  const isOpen = Boolean(editor?.hasOpenOutline);
  byId("undo").disabled = !history?.canUndo;
  byId("redo").disabled = !history?.canRedo;
  for (const mode of ["select", "add", "part"]) setPressed(byId(mode), stage.view.editor?.mode === mode);
  byId("select").disabled = !editor;
  byId("add").disabled = !editor || !canAdd;
  byId("add").hidden = !shape.drawn;
  byId("delete").hidden = !canChange || isOpen;
  byId("delete").disabled = !editor?.canChange;
  byId("part").hidden = !canChange || isOpen || !shape.withPath;
  byId("part").disabled = !editor?.selected;
  byId("close-outline").hidden = !isOpen;
  byId("close-outline").disabled = !editor?.canCloseOutline;
  byId("drop-outline").hidden = !isOpen;
}

function setMode(mode) {
  if (stage.editor.hasOpenOutline) stage.hint("First close this outline, or drop it.");
  else stage.editor.setMode(mode);
}

byId("select").onclick = () => setMode("select");
byId("add").onclick = () => setMode("add");
byId("part").onclick = () => setMode(stage.editor.mode === "part" ? "select" : "part");
byId("delete").onclick = () => stage.editor.removeSelected();
byId("close-outline").onclick = () => stage.editor.closeOutline();
byId("drop-outline").onclick = () => stage.editor.escape();
byId("undo").onclick = () => stage.view.history.undo();
byId("redo").onclick = () => stage.view.history.redo();

addEventListener("beforeunload", (event) => {
  if (stage.editor?.hasOpenOutline) event.preventDefault();
});
