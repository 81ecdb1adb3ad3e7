// [x, y, width, height, angle]. Its corners resize it, and the middles of its ends turn it.
import * as box from "./box.js";
import * as ellipse from "./ellipse.js";
import { angleOf, closed, minus, plus, turned } from "./plane.js";

export { movedCentre as moved } from "./plane.js";

export const advice = "Drag along its length. In Select, its corners resize it and its ends turn it.";
export const rings = (figure) => [closed(handles(figure).slice(0, 4))];
export const handles = ([x, y, width, height, angle]) =>
  [...box.handles([0, 0, width, height]), [width / 2, 0], [-width / 2, 0]].map((at) => plus([x, y], turned(at, angle)));

export function pulled([x, y, width, height, angle], handle, to) {
  const towards = minus(to, [x, y]);
  if (handle >= 4) return [x, y, width, height, angleOf(towards) - 180 * (handle - 4)];
  const [dx, dy, ...sides] = box.pulled([0, 0, width, height], handle, turned(towards, -angle));
  return [...plus([x, y], turned([dx, dy], angle)), ...sides, angle];
}

export function drawn(path) {
  const [x, y, rx, ry, angle] = ellipse.drawn(path);
  return [x, y, 2 * rx, 2 * ry, angle];
}
