// [WKT]. Here that is a list of parts, each its outer ring and then its holes, without the repeated last point.
import { closed, encloses, halfway, plus } from "./plane.js";

function partsOf([text]) {
  const lists = text.slice(text.indexOf("(")).replaceAll("(", "[").replaceAll(")", "]");
  const nested = JSON.parse(lists.replace(/([^\s,[\]]+) ([^\s,[\]]+)/g, "[$1, $2]"));
  return (text.startsWith("MULTI") ? nested : [nested]).map((part) => part.map((ring) => ring.slice(0, -1)));
}

function figureOf(parts) {
  const list = (texts) => `(${texts.join(", ")})`;
  const ringText = (ring) => list(closed(ring).map((point) => point.join(" ")));
  return [`MULTIPOLYGON ${list(parts.map((part) => list(part.map(ringText))))}`];
}

/** The parts, with the corner of this number replaced by the points that `change` gives for it. */
function withCorner(figure, number, change) {
  let count = 0;
  const changed = (corner) => (count++ === number ? change(corner) : [corner]);
  return partsOf(figure).map((part) => part.map((ring) => ring.flatMap(changed)));
}

export const advice = "Drag around it, or click its corners and then press Enter.";
export const isTraced = true;
export const rings = (figure) => partsOf(figure).flat().map(closed);
export const drawn = (path) => figureOf([[path]]);
export const moved = (figure, by) =>
  figureOf(partsOf(figure).map((part) => part.map((ring) => ring.map((corner) => plus(corner, by)))));

/** Each corner, and after it the middle of its side, which makes a new corner when pulled. */
export const handles = (figure) =>
  rings(figure).flatMap((ring) => ring.slice(1).flatMap((next, at) => [ring[at], halfway(ring[at], next)]));
export const isMinorHandle = (handle) => handle % 2 === 1;
export const pulled = (figure, handle, to) =>
  figureOf(withCorner(figure, handle >> 1, (corner) => (isMinorHandle(handle) ? [corner, to] : [to])));

/** A hole or a part that is left with two corners goes too. */
export function withoutHandle(figure, handle) {
  const isRing = (ring) => ring.length > 2;
  const parts = withCorner(figure, handle >> 1, () => []).filter(([outer]) => isRing(outer));
  return parts.length && !isMinorHandle(handle) ? figureOf(parts.map((part) => part.filter(isRing))) : figure;
}

/** A path that starts inside the figure cuts a hole, and any other is a further part. */
export function withPath(figure, path) {
  const parts = partsOf(figure);
  const around = parts.find((part) => encloses(part.map(closed), path[0]));
  if (around) around.push(path);
  else parts.push([path]);
  return figureOf(parts);
}
