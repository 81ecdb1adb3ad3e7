// Mouse, pen and fingers. A drag pans, unless the editor takes it; the wheel and two fingers zoom.
import { distance, halfway } from "../shapes/plane.js";

// In pixels: how far a tap may slip, and how near it must be to what it means.
const SLIP = { mouse: 4, other: 9 };
const TOLERANCE = { mouse: 9, other: 18 };
const DOUBLE_TAP_MILLISECONDS = 400;

export function listenForGestures(surface, stage) {
  const pointers = new Map();
  // The one pointer that may yet be a tap or the editor's drag.
  let press = null;
  let lastTap = { time: -Infinity };

  const kindOf = (event) => (event.pointerType === "mouse" ? "mouse" : "other");
  const toleranceOf = (event) => TOLERANCE[kindOf(event)] / stage.camera.zoom;

  function pixelOf(event) {
    const { left, top } = surface.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  function abandonPress() {
    press?.drag?.cancel();
    press = null;
  }

  surface.onpointerdown = (event) => {
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pixelOf(event));
    abandonPress();
    if (pointers.size === 1 && event.button === 0) press = { start: pixelOf(event) };
  };

  surface.onpointermove = (event) => {
    const pixel = pixelOf(event);
    const before = pointers.get(event.pointerId);
    const { camera, view } = stage;
    if (!before) {
      surface.style.cursor = view.editor?.hover(camera.pointAt(pixel), toleranceOf(event)) ?? "";
      return;
    }
    if (press && !press.hasMoved) {
      if (distance(press.start, pixel) < SLIP[kindOf(event)]) return;
      press = { hasMoved: true, drag: view.editor?.grab(camera.pointAt(press.start), toleranceOf(event)) };
    }
    pointers.set(event.pointerId, pixel);
    const other = [...pointers.values()].find((each) => each !== pixel);
    if (press?.drag) press.drag.move(camera.pointAt(pixel));
    else if (!other) stage.carry(before, pixel);
    else stage.carry(halfway(before, other), halfway(pixel, other), distance(pixel, other) / distance(before, other));
  };

  surface.onpointerup = (event) => {
    pointers.delete(event.pointerId);
    if (press?.hasMoved) press.drag?.drop();
    else if (press) {
      const isQuick = event.timeStamp - lastTap.time < DOUBLE_TAP_MILLISECONDS;
      const isSecond = isQuick && distance(lastTap.pixel, press.start) < TOLERANCE[kindOf(event)];
      lastTap = { time: event.timeStamp, pixel: press.start };
      stage.view.editor?.tap(stage.camera.pointAt(press.start), toleranceOf(event), isSecond);
    }
    press = null;
  };

  surface.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    abandonPress();
  };

  // The other buttons always pan.
  surface.oncontextmenu = (event) => event.preventDefault();

  surface.onwheel = (event) => {
    event.preventDefault();
    // A pinch on a touchpad comes as a wheel with Ctrl, in small steps.
    const steps = event.deltaY * (event.ctrlKey ? 0.01 : 0.002);
    stage.carry(pixelOf(event), pixelOf(event), Math.exp(-Math.max(-0.5, Math.min(0.5, steps))));
  };
}
