// Drawing, moving and resizing on the stage, for any shape. It changes nothing itself, but tells its owner.
import { itemAt, itemOf } from "./image.js";
import { distance, minus, oval, plus } from "./shapes/plane.js";
import { ringRadius } from "./stage/pen.js";
import { stage } from "./stage/stage.js";
import { WHITE, YELLOW, shape } from "./study.js";

// In pixels: between the corners of a traced outline, between handles that are drawn, and a new figure's half-size.
const TRACE_STEP = 7;
const HANDLE_GAP = 12;
const NEW_SIZE = 36;

export class Editor {
  selected = null;
  /** The selected item's handle that the arrow keys pull, if any. */
  handle = null;
  /** "new" while the pointer draws objects, and "part" while it draws a hole or a part of the selected one. */
  drawing = null;
  // The points drawn so far, and the item as it would be if the pointer were lifted now.
  #path = [];
  #preview = null;

  /** The owner has items(), select(item), add(figure) and, if its items can be changed, change(item, figure). */
  constructor(owner) {
    this.owner = owner;
  }

  get #handles() {
    return (this.owner.change && this.selected && shape.handles?.(this.selected.figure)) || [];
  }

  /** Anywhere in a point's ring will do, unless a new one may be meant beside it. */
  #itemAt(point, tolerance) {
    const ring = shape.isClicked && !this.drawing ? ringRadius(stage.camera) / stage.camera.zoom : 0;
    return itemAt(this.owner.items(), point, Math.max(tolerance, ring));
  }

  #handleAt(point, tolerance) {
    const gaps = this.#handles.map((handle) => distance(handle, point));
    const least = Math.min(...gaps);
    return least <= tolerance && !this.#path.length && this.drawing !== "part" ? gaps.indexOf(least) : null;
  }

  /** What a drag from here would move. While drawing, a new figure may start on another, unless that is selected. */
  #movableAt(point, tolerance) {
    if (!this.owner.change || this.drawing === "part" || this.#path.length) return null;
    const item = this.#itemAt(point, tolerance);
    return !this.drawing || shape.isClicked || (item === this.selected && !shape.isTraced) ? item : null;
  }

  hover(point, tolerance) {
    if (this.#handleAt(point, tolerance) !== null || this.#movableAt(point, tolerance)) return "move";
    if (this.drawing) return "crosshair";
    return this.#itemAt(point, tolerance) ? "pointer" : "";
  }

  tap(point, tolerance, isSecond) {
    const handle = this.#handleAt(point, tolerance);
    const item = this.#itemAt(point, tolerance);
    if (handle !== null && shape.withoutHandle) {
      if (isSecond) this.owner.change(this.selected, shape.withoutHandle(this.selected.figure, handle));
    } else if (this.drawing && shape.isTraced) {
      const closes = this.#path.length > 2 && (isSecond || distance(point, this.#path[0]) <= tolerance);
      if (closes) this.#finish();
      else this.#path.push(point);
      stage.repaintTop();
    } else if (this.drawing && shape.isClicked && !item) {
      this.owner.add(shape.drawn([point]));
      // Or choosing the class of the next would change this one's.
      this.owner.select(null);
    } else this.owner.select(item);
  }

  grab(start, tolerance) {
    const handle = this.#handleAt(start, tolerance);
    const item = this.#movableAt(start, tolerance);
    if (handle !== null) return this.#change((to) => shape.pulled(this.selected.figure, handle, to));
    if (item) {
      this.owner.select(item);
      return this.#change((to) => shape.moved(item.figure, minus(to, start)));
    }
    return this.drawing && !shape.isClicked ? this.#draw(start) : null;
  }

  #change(figureAt) {
    const move = (to) => this.#showPreview(figureAt(to));
    const drop = () => {
      this.owner.change(this.selected, this.#preview.figure);
      this.abandon();
    };
    return { move, drop, cancel: () => this.abandon() };
  }

  #draw(start) {
    const path = this.#path;
    path.push(start);
    const move = (to) => {
      if (!shape.isTraced) path[1] = to;
      else if (distance(to, path.at(-1)) * stage.camera.zoom > TRACE_STEP) path.push(to);
      this.#showPreview(shape.drawn(path));
    };
    return { move, drop: () => this.#finish(), cancel: () => this.abandon() };
  }

  #showPreview(figure) {
    this.#preview = itemOf({ figure });
    stage.repaintTop();
  }

  #finish() {
    const path = this.#path;
    this.abandon();
    if (path.length < (shape.isTraced ? 3 : 2)) return;
    if (this.drawing === "part") this.owner.change(this.selected, shape.withPath(this.selected.figure, path));
    else this.owner.add(shape.drawn(path));
  }

  /** Drops what is half drawn. */
  abandon() {
    [this.#path, this.#preview] = [[], null];
    stage.repaintTop();
  }

  /** For the keyboard: the item after or before the selected one, going round. */
  selectAnother(step) {
    const items = this.owner.items();
    const place = items.indexOf(this.selected);
    this.owner.select(items.at((place < 0 ? Math.min(step, 0) : place + step) % items.length) ?? null);
    if (this.selected) stage.bringIntoView(this.selected);
  }

  /** For the keyboard: a new figure in the middle of the stage. */
  addInMiddle() {
    const { centre, zoom } = stage.camera;
    const half = NEW_SIZE / zoom;
    const traced = oval(centre, half, half, 0)
      .slice(1)
      .filter((_, step) => step % 5 === 0);
    const across = shape.isClicked ? [centre] : [minus(centre, [half, half]), plus(centre, [half, half])];
    this.owner.add(shape.drawn(shape.isTraced ? traced : across));
  }

  /** For the keyboard: the next handle, and after the last, none. */
  takeNextHandle() {
    const numbers = [...this.#handles.keys()].filter((handle) => !shape.isMinorHandle?.(handle));
    this.handle = numbers[numbers.indexOf(this.handle) + 1] ?? null;
    stage.repaintTop();
  }

  /** For the keyboard: moves the selected item, or its handle, by so many pixels. */
  nudge(pixels) {
    const by = pixels.map((each) => each / stage.camera.zoom);
    const { figure } = this.selected;
    const at = this.#handles[this.handle];
    this.owner.change(this.selected, at ? shape.pulled(figure, this.handle, plus(at, by)) : shape.moved(figure, by));
  }

  paint(pen) {
    if (this.#preview) return pen.outline(this.#preview, YELLOW);
    if (this.#path.length > 1) pen.outline({ rings: [this.#path] }, YELLOW);
    for (const point of this.#path) pen.handle(point, 6, YELLOW);
    if (this.selected) pen.brackets(this.selected);
    let last = null;
    for (const [handle, point] of this.#handles.entries()) {
      const isTaken = handle === this.handle;
      const isCrowded = last && distance(last, point) * pen.camera.zoom < HANDLE_GAP;
      if (isCrowded && !isTaken) continue;
      pen.handle(point, isTaken ? 11 : shape.isMinorHandle?.(handle) ? 4 : 7, isTaken ? YELLOW : WHITE);
      last = point;
    }
  }
}
