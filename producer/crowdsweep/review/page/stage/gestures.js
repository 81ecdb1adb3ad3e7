// Mouse, pen and fingers. A drag pans, unless the editor takes it. The wheel and two fingers zoom.
import { distance, halfway } from "../shapes/plane.js";

// In pixels: how far a tap may slip where no editor says, and how close the two taps of a double one are.
const SLIP = 6;
const DOUBLE_TAP_GAP = { mouse: 3, finger: 8 };
const DOUBLE_TAP_MILLISECONDS = 450;

/** A pen is as exact as a mouse. */
const pointerOf = (event) => (event.pointerType === "touch" ? "finger" : "mouse");

export class Gestures {
  #surface;
  #stage;
  // The pixel of each pointer that is down, by its id.
  #pointers = new Map();
  // The one pointer that may be a tap or the editor's drag: where it went down, on which editor, and what it became.
  #press = null;
  #lastTap = null;
  #isSpaceHeld = false;

  constructor(surface, stage) {
    this.#surface = surface;
    this.#stage = stage;
    surface.onpointerdown = (event) => this.#down(event);
    surface.onpointermove = (event) => this.#move(event);
    surface.onpointerup = (event) => this.#up(event);
    surface.onpointercancel = (event) => {
      this.#pointers.delete(event.pointerId);
      this.abandon();
    };
    surface.onpointerleave = () => this.#hover(null);
    // The other buttons always pan.
    surface.oncontextmenu = (event) => event.preventDefault();
    surface.onwheel = (event) => this.#wheel(event);
    addEventListener("keydown", (event) => this.#noteSpace(event, true));
    addEventListener("keyup", (event) => this.#noteSpace(event, false));
    addEventListener("blur", () => {
      this.#isSpaceHeld = false;
    });
  }

  /** Gives up any tap or drag that is under way. */
  abandon() {
    this.#press?.editor?.cancelDrag();
    this.#press = null;
  }

  #noteSpace(event, isHeld) {
    if (event.key !== " ") return;
    this.#isSpaceHeld = isHeld && !event.target.matches("input, button");
    if (this.#isSpaceHeld) event.preventDefault();
  }

  /** What hears of taps and of the resting mouse: the editor, or a view that has none but cares. */
  get #listener() {
    const { editor, image, view } = this.#stage;
    return editor ?? (image && view.tap ? view : null);
  }

  #hover(point) {
    this.#surface.style.cursor = this.#listener?.hover(point) ?? "";
  }

  #pixelOf(event) {
    const { left, top } = this.#surface.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #down(event) {
    document.activeElement.blur();
    const pixel = this.#pixelOf(event);
    this.#surface.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, pixel);
    this.abandon();
    if (this.#pointers.size > 1 || event.button !== 0 || this.#isSpaceHeld) return;
    const { camera, editor } = this.#stage;
    const point = camera.pointAt(pixel);
    const slip = editor?.slipAt(point, pointerOf(event)) ?? SLIP;
    this.#press = { pixel, point, editor, slip, kind: "tap" };
  }

  #move(event) {
    const pixel = this.#pixelOf(event);
    const point = this.#stage.camera.pointAt(pixel);
    const before = this.#pointers.get(event.pointerId);
    const press = this.#press;
    if (!before) {
      this.#hover(point);
      return;
    }
    if (press?.kind === "tap") {
      if (distance(press.pixel, pixel) < press.slip) return;
      press.kind = press.editor?.startDrag(press.point, pointerOf(event)) ? "edit" : "pan";
    }
    this.#pointers.set(event.pointerId, pixel);
    const other = [...this.#pointers.values()].find((each) => each !== pixel);
    if (press?.kind === "edit") {
      press.editor.dragTo(point);
    } else if (other) {
      const factor = distance(pixel, other) / distance(before, other);
      this.#stage.carry(halfway(before, other), halfway(pixel, other), factor);
    } else {
      this.#stage.carry(before, pixel);
    }
  }

  #up(event) {
    const press = this.#press;
    this.#pointers.delete(event.pointerId);
    if (press?.editor !== this.#stage.editor) {
      this.abandon();
      return;
    }
    this.#press = null;
    if (press?.kind === "edit") press.editor.drop(this.#stage.camera.pointAt(this.#pixelOf(event)));
    if (press?.kind === "tap") this.#tap(press, event);
  }

  #tap({ pixel, point }, event) {
    const pointer = pointerOf(event);
    const last = this.#lastTap;
    const isQuick = last !== null && event.timeStamp - last.time < DOUBLE_TAP_MILLISECONDS;
    const isSecond = isQuick && distance(last.pixel, pixel) <= DOUBLE_TAP_GAP[pointer];
    this.#lastTap = { time: event.timeStamp, pixel };
    this.#listener?.tap(point, pointer, isSecond);
  }

  #wheel(event) {
    event.preventDefault();
    // A pinch on a touchpad comes as a wheel with Ctrl, in small steps.
    const steps = event.deltaY * (event.ctrlKey ? 0.01 : 0.002);
    const factor = Math.exp(-Math.max(-0.5, Math.min(0.5, steps)));
    const pixel = this.#pixelOf(event);
    this.#stage.carry(pixel, pixel, factor);
  }
}
