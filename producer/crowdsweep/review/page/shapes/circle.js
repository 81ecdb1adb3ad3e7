// [x, y, r]
import { distance, halfway, oval } from "./plane.js";

export { movedCentre as moved } from "./plane.js";

export const advice = "Drag across it, from rim to rim.";
export const rings = ([x, y, r]) => [oval([x, y], r, r, 0)];
export const handles = ([x, y, r]) => [
  [x + r, y],
  [x, y + r],
  [x - r, y],
  [x, y - r],
];
export const pulled = ([x, y], handle, to) => [x, y, distance([x, y], to)];
export const drawn = (path) => [...halfway(path[0], path.at(-1)), distance(path[0], path.at(-1)) / 2];
