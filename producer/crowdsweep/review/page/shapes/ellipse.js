// [x, y, rx, ry, angle]. The handles are the ends of its axes, and each turns it too.
import { angleOf, distance, halfway, minus, oval, plus, turned } from "./plane.js";

export { movedCentre as moved } from "./plane.js";

export const advice = "Drag along its length. In Select, its handles set its width.";
export const rings = ([x, y, rx, ry, angle]) => [oval([x, y], rx, ry, angle)];
export const handles = ([x, y, rx, ry, angle]) =>
  [rx, ry, rx, ry].map((radius, quarter) => plus([x, y], turned([radius, 0], angle + 90 * quarter)));

export function pulled([x, y, rx, ry], handle, to) {
  const radius = distance([x, y], to);
  const angle = angleOf(minus(to, [x, y])) - 90 * handle;
  return handle % 2 ? [x, y, rx, radius, angle] : [x, y, radius, ry, angle];
}

export function drawn(path) {
  const start = path[0];
  const end = path.at(-1);
  const length = distance(start, end);
  return [...halfway(start, end), length / 2, length / 4, angleOf(minus(end, start))];
}
