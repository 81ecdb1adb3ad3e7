// [x1, y1, x2, y2]
import { plus } from "./plane.js";

export const advice = "Drag from one end to the other.";
export const handles = ([x1, y1, x2, y2]) => [
  [x1, y1],
  [x2, y2],
];
export const rings = (figure) => [handles(figure)];
export const moved = (figure, by) => handles(figure).flatMap((end) => plus(end, by));
export const pulled = (figure, handle, to) => handles(figure).with(handle, to).flat();
export const drawn = (path) => [...path[0], ...path.at(-1)];
