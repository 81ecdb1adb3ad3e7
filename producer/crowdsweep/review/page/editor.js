// Selecting, drawing, moving and resizing on the stage, for any shape. It changes nothing itself, but tells its owner.
//
// It has modes, so that a gesture never means two things:
//   select   a click selects an object, and a drag moves it or pulls one of its handles
//   add      the pointer only draws new objects, whatever lies under it
//   part     the pointer only draws a hole in the selected outline, or another part of it
import { itemAt, itemOf } from "./image.js";
import { boundsOf, breadthOf, clamped, distance, meet, minus, oval, plus } from "./shapes/plane.js";
import { ringRadius } from "./stage/pen.js";
import { stage } from "./stage/stage.js";
import { WHITE, YELLOW, shape } from "./study.js";

// All in pixels of the screen. How near a pointer must be to what it means.
const REACH = { mouse: 9, finger: 16 };
// How far a click may slip before it is a drag. It is more where a click draws, and less on a handle.
const SLIP = { mouse: 6, finger: 10 };
const SLIP_WHILE_CLICKING = 12;
const SLIP_ON_A_HANDLE = 3;
// A shorter trace was a click that slipped, and a narrower figure is no figure.
const LEAST_TRACE = 20;
const LEAST_BREADTH = 3;
const TRACE_STEP = 7;
const HANDLE_GAP = 12;
const NEW_HALF_SIZE = 36;

const OUTSIDE = "That is outside the picture.";

/** From pixels of the screen to the units of the marks. */
const inUnits = (pixels) => pixels / stage.camera.zoom;

/** An image without a picture has no edges. */
function pictureBounds() {
  const { picture } = stage.image;
  return picture ? [0, 0, picture.width, picture.height] : [-Infinity, -Infinity, Infinity, Infinity];
}

const isOnPicture = (figure) => meet(itemOf({ figure }).bounds, pictureBounds());

export class Editor {
  mode = "select";
  selected = null;
  #owner;
  #history;
  // The selected item's handle that the arrow keys pull, if any.
  #handle = null;
  // The corners of the outline that is being drawn.
  #corners = [];
  // The drag under way. It has moveTo(point), finish() and paint(pen).
  #drag = null;
  // Where the mouse rests, and on which item.
  #hovered = null;

  /**
   * The owner has items(), add(figure), and refresh() for when the mode or the selection has changed.
   * If its items can be changed, it has change(item, figure) and remove(item).
   */
  constructor(owner, history) {
    this.#owner = owner;
    this.#history = history;
  }

  get canChange() {
    return Boolean(this.#owner.change && this.selected && this.mode === "select");
  }

  get isDragging() {
    return this.#drag !== null;
  }

  get hasOpenOutline() {
    return this.#corners.length > 0;
  }

  get canCloseOutline() {
    return breadthOf(this.#corners) >= inUnits(LEAST_BREADTH);
  }

  #refresh() {
    this.#owner.refresh();
    stage.repaintTop();
  }

  /** Adding starts with nothing selected, so that no key can change an earlier object. */
  setMode(mode) {
    if (this.hasOpenOutline) return;
    this.mode = mode;
    this.select(mode === "add" ? null : this.selected);
  }

  select(item) {
    this.selected = item;
    this.#handle = null;
    this.#drag = null;
    this.#hovered = null;
    if (!item && this.mode === "part") {
      this.mode = "select";
      this.#corners = [];
    }
    this.#refresh();
  }

  /** For another image. */
  reset() {
    this.#forgetOutline();
    this.select(null);
  }

  /** Gives up the innermost thing: a drag, an open outline, a mode, or the selection. */
  escape() {
    if (this.isDragging) this.cancelDrag();
    else if (this.hasOpenOutline) this.#setCorners([]);
    else if (this.mode !== "select") this.setMode("select");
    else this.select(null);
  }

  /** Takes back an open outline's last corner, or else removes the selected object. */
  backspace() {
    if (this.hasOpenOutline) this.#setCorners(this.#corners.slice(0, -1));
    else this.removeSelected();
  }

  removeSelected() {
    if (this.canChange) this.#owner.remove(this.selected);
  }

  // What lies under the pointer. A pointer is "mouse" or "finger".

  get #handles() {
    if (!this.canChange || !shape.handles) return [];
    return shape.handles(this.selected.figure);
  }

  /** Anywhere in a point's ring will do. */
  #itemAt(point, pointer, items = this.#owner.items()) {
    const ring = shape.isClicked ? ringRadius(stage.camera) : 0;
    return itemAt(items, point, inUnits(Math.max(REACH[pointer], ring)));
  }

  /** The handles of a small figure leave its middle free, by which it is moved. */
  #handleAt(point, pointer) {
    const gaps = this.#handles.map((handle) => distance(handle, point));
    if (!gaps.length) return null;
    const { bounds } = this.selected;
    const diagonal = distance(bounds.slice(0, 2), bounds.slice(2));
    const reach = Math.min(inUnits(REACH[pointer]), diagonal / 4);
    const least = Math.min(...gaps);
    return least <= reach ? gaps.indexOf(least) : null;
  }

  /** A finger moves only what it has selected and is right on. Any other swipe pans. */
  #movableAt(point, pointer) {
    if (!this.#owner.change) return null;
    const selected = this.selected && this.#itemAt(point, "mouse", [this.selected]);
    if (pointer === "finger") return selected;
    if (selected && !shape.isClicked) return selected;
    return this.#itemAt(point, pointer);
  }

  #isAtFirstCorner(point, pointer) {
    return this.canCloseOutline && distance(point, this.#corners[0]) <= inUnits(REACH[pointer]);
  }

  // What the stage tells of the pointer

  /** Gives the cursor. The point is null once the mouse has left. */
  hover(point) {
    const item = point && this.mode === "select" ? this.#itemAt(point, "mouse") : null;
    if (item !== this.#hovered?.item || this.hasOpenOutline) stage.repaintTop();
    this.#hovered = { point, item };
    if (!point) return "";
    if (this.mode !== "select") return this.#isAtFirstCorner(point, "mouse") ? "pointer" : "crosshair";
    if (this.#handleAt(point, "mouse") !== null) return "crosshair";
    if (!item) return "";
    return this.#owner.change ? "move" : "pointer";
  }

  /** In pixels: how far a press at this point may move and still be a tap. */
  slipAt(point, pointer) {
    if (this.mode !== "select" && (shape.isClicked || shape.isTraced)) return SLIP_WHILE_CLICKING;
    if (pointer === "mouse" && this.#handleAt(point, pointer) !== null) return SLIP_ON_A_HANDLE;
    return SLIP[pointer];
  }

  /** `isSecond` says that it completes a double click. */
  tap(point, pointer, isSecond) {
    if (this.mode === "select") this.#tapToSelect(point, pointer, isSecond);
    else if (shape.isTraced) this.#tapCorner(point, pointer, isSecond);
    else if (!shape.isClicked) stage.hint(shape.advice);
    else if (!isSecond) this.#add(shape.drawn([point]));
  }

  #tapToSelect(point, pointer, isSecond) {
    const handle = this.#handleAt(point, pointer);
    if (handle === null) this.select(this.#itemAt(point, pointer));
    else if (isSecond && shape.withoutHandle) this.#change(shape.withoutHandle(this.selected.figure, handle));
  }

  #tapCorner(point, pointer, isSecond) {
    if (isSecond || this.#isAtFirstCorner(point, pointer)) {
      this.closeOutline();
      return;
    }
    // A corner beyond the edge is put on it, so that an outline can follow the edge.
    const corner = clamped(point, pictureBounds());
    if (!this.hasOpenOutline && distance(corner, point) > inUnits(REACH[pointer])) {
      stage.hint(OUTSIDE);
      return;
    }
    this.#setCorners([...this.#corners, corner]);
  }

  /** Gives whether the editor takes the drag. Otherwise it pans. */
  startDrag(start, pointer) {
    this.#hovered = null;
    if (this.mode === "select") this.#drag = this.#dragToChange(start, pointer);
    else if (shape.isTraced) this.#drag = this.#dragToTrace(start, pointer);
    else if (!shape.isClicked) this.#drag = this.#dragToDraw(start);
    return this.isDragging;
  }

  dragTo(point) {
    this.#drag?.moveTo(point);
    stage.repaintTop();
  }

  drop(point) {
    const drag = this.#drag;
    this.cancelDrag();
    drag?.moveTo(point);
    drag?.finish();
  }

  cancelDrag() {
    this.#drag = null;
    stage.repaintTop();
  }

  #dragToChange(start, pointer) {
    const handle = this.#handleAt(start, pointer);
    if (handle === null) {
      const item = this.#movableAt(start, pointer);
      if (!item) return null;
      this.select(item);
    }
    let figure = this.selected.figure;
    return {
      moveTo: (point) => {
        figure = this.#shifted(handle, minus(point, start));
      },
      finish: () => this.#change(figure),
      paint: (pen) => pen.outline(itemOf({ figure }), YELLOW),
    };
  }

  /** The selected figure, with one handle or else all of it moved by so much. */
  #shifted(handle, by) {
    const { figure } = this.selected;
    if (handle === null) return shape.moved(figure, by);
    return shape.pulled(figure, handle, plus(shape.handles(figure)[handle], by));
  }

  #dragToDraw(start) {
    let figure = shape.drawn([start, start]);
    return {
      moveTo: (point) => {
        figure = shape.drawn([start, point]);
      },
      finish: () => {
        if (isLargeEnough(figure)) this.#add(figure);
        else stage.hint(shape.advice);
      },
      paint: (pen) => pen.outline(itemOf({ figure }), YELLOW),
    };
  }

  /** A trace from nothing is a whole outline. One that goes on from earlier corners stays open until it meets the first. */
  #dragToTrace(start, pointer) {
    const trace = [start];
    const onPicture = () => trace.map((point) => clamped(point, pictureBounds()));
    return {
      moveTo: (point) => {
        if (distance(point, trace.at(-1)) > inUnits(TRACE_STEP)) trace.push(point);
      },
      finish: () => {
        if (trace.every((point) => distance(point, start) < inUnits(LEAST_TRACE))) {
          this.#tapCorner(start, pointer, false);
        } else if (!meet(boundsOf(trace), pictureBounds())) {
          stage.hint(OUTSIDE);
        } else {
          const isWhole = !this.hasOpenOutline;
          this.#setCorners([...this.#corners, ...onPicture()]);
          if (isWhole || this.#isAtFirstCorner(trace.at(-1), pointer)) this.closeOutline();
        }
      },
      paint: (pen) => pen.path([...this.#corners.slice(-1), ...onPicture()], YELLOW),
    };
  }

  // An open outline

  /** Each step is an action of its own, until the outline is closed. */
  #setCorners(corners) {
    const { mode, selected } = this;
    const earlier = this.#corners;
    const restore = (own) => {
      this.mode = mode;
      this.#corners = own;
      this.select(selected);
    };
    this.#history.record({ isCorner: true, undo: () => restore(earlier), redo: () => restore(corners) });
    restore(corners);
  }

  #forgetOutline() {
    this.#corners = [];
    this.#history.forget((action) => action.isCorner);
  }

  closeOutline() {
    if (!this.canCloseOutline) return;
    const corners = this.#corners;
    this.#forgetOutline();
    if (this.mode === "part") {
      this.mode = "select";
      this.#change(shape.withPath(this.selected.figure, corners));
    } else {
      this.#add(shape.drawn(corners));
    }
    this.#refresh();
  }

  // What the owner is told

  #add(figure) {
    if (isOnPicture(figure)) this.#owner.add(figure);
    else stage.hint(OUTSIDE);
  }

  #change(figure) {
    const earlier = this.selected.figure;
    if (isOnPicture(earlier) && !isOnPicture(figure)) stage.hint(OUTSIDE);
    else if (figure !== earlier) this.#owner.change(this.selected, figure);
  }

  // The keyboard

  /** The item after or before the selected one, going round. */
  selectAnother(step) {
    const items = this.#owner.items();
    if (this.hasOpenOutline || !items.length) return;
    const place = items.indexOf(this.selected);
    const next = place < 0 ? Math.min(step, 0) : place + step;
    this.mode = "select";
    this.select(items.at(next % items.length));
    stage.bringIntoView(this.selected);
  }

  /** A new figure in the middle of the stage, to be moved and resized by the arrow keys. */
  addInMiddle() {
    if (this.hasOpenOutline || !shape.drawn) return;
    const { centre } = stage.camera;
    const half = inUnits(NEW_HALF_SIZE);
    let path = [minus(centre, [half, half]), plus(centre, [half, half])];
    if (shape.isClicked) path = [centre];
    if (shape.isTraced) path = oval(centre, half, half, 0).filter((_, step) => step % 5 === 1);
    this.mode = "select";
    this.#add(shape.drawn(path));
  }

  /** The next handle, and after the last, none. */
  takeNextHandle() {
    const numbers = [...this.#handles.keys()].filter((handle) => !shape.isMinorHandle?.(handle));
    this.#handle = numbers[numbers.indexOf(this.#handle) + 1] ?? null;
    stage.repaintTop();
  }

  /** Moves the selected item, or the handle that was taken, by so many pixels. */
  nudge(pixels) {
    const handle = this.#handle;
    this.#change(this.#shifted(handle, pixels.map(inUnits)));
    this.#handle = handle;
  }

  // Painting

  paint(pen) {
    this.#paintOpenOutline(pen);
    if (this.#drag) {
      this.#drag.paint(pen);
      return;
    }
    const hovered = this.#hovered?.item;
    if (hovered && hovered !== this.selected) {
      pen.outline(hovered, WHITE);
      pen.label(hovered);
    }
    if (this.selected) {
      pen.brackets(this.selected);
      pen.label(this.selected);
      this.#paintHandles(pen);
    }
  }

  #paintOpenOutline(pen) {
    if (!this.hasOpenOutline) return;
    const resting = this.#hovered?.point;
    pen.path(this.#corners, YELLOW);
    if (resting) pen.path([this.#corners.at(-1), resting], YELLOW, { width: 1, dash: [4, 4] });
    for (const corner of this.#corners) pen.handle(corner, 5, YELLOW);
    pen.handle(this.#corners[0], 10, this.canCloseOutline ? WHITE : YELLOW);
  }

  #paintHandles(pen) {
    let last = null;
    for (const [handle, point] of this.#handles.entries()) {
      const isCrowded = last && distance(last, point) < inUnits(HANDLE_GAP);
      if (handle === this.#handle) pen.handle(point, 11, YELLOW);
      else if (isCrowded) continue;
      else pen.handle(point, shape.isMinorHandle?.(handle) ? 4 : 7, WHITE);
      last = point;
    }
  }
}

/** A drag that comes back to its start draws nothing, and nor does one along a box's edge. */
function isLargeEnough(figure) {
  const points = shape.rings(figure).flat();
  const size = points.length > 2 ? breadthOf(points) : distance(...points);
  return size >= inUnits(LEAST_BREADTH);
}
