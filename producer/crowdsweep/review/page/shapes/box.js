// [x, y, width, height]
import { boundsOf, centreOf, closed, corners } from "./plane.js";

export { movedCentre as moved } from "./plane.js";

export const advice = "Drag from one corner to the other.";
export const handles = ([x, y, width, height]) =>
  corners([x - width / 2, y - height / 2, x + width / 2, y + height / 2]);
export const rings = (figure) => [closed(handles(figure))];
export const pulled = (figure, handle, to) => drawn([handles(figure)[(handle + 2) % 4], to]);

export function drawn(path) {
  const bounds = boundsOf([path[0], path.at(-1)]);
  return [...centreOf(bounds), bounds[2] - bounds[0], bounds[3] - bounds[1]];
}
