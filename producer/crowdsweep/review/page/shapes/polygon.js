// An outline, whose figure is [text], in well-known text (WKT). To be edited it is taken apart into a list of parts:
// each is its outer ring and then its holes, without the repeated last point.
import { closed, encloses, halfway, plus } from "./plane.js";

function partsOf([text]) {
  const lists = text.slice(text.indexOf("(")).replaceAll("(", "[").replaceAll(")", "]");
  const nested = JSON.parse(lists.replace(/([^\s,[\]]+) ([^\s,[\]]+)/g, "[$1, $2]"));
  const parts = text.startsWith("MULTI") ? nested : [nested];
  return parts.map((part) => part.map((ring) => ring.slice(0, -1)));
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

export function moved(figure, by) {
  const movedRing = (ring) => ring.map((corner) => plus(corner, by));
  return figureOf(partsOf(figure).map((part) => part.map(movedRing)));
}

/** Each corner, and after it the middle of its side, which makes a new corner when pulled. */
export const handles = (figure) =>
  rings(figure).flatMap((ring) => ring.slice(1).flatMap((next, at) => [ring[at], halfway(ring[at], next)]));
export const isMinorHandle = (handle) => handle % 2 === 1;
const cornerOf = (handle) => Math.floor(handle / 2);

export function pulled(figure, handle, to) {
  const change = (corner) => (isMinorHandle(handle) ? [corner, to] : [to]);
  return figureOf(withCorner(figure, cornerOf(handle), change));
}

/** A hole or a part that is left with two corners goes too. */
export function withoutHandle(figure, handle) {
  const isRing = (ring) => ring.length > 2;
  const parts = withCorner(figure, cornerOf(handle), () => []).filter(([outer]) => isRing(outer));
  if (!parts.length || isMinorHandle(handle)) return figure;
  return figureOf(parts.map((part) => part.filter(isRing)));
}

/** A path that starts inside the figure cuts a hole, and any other is a further part. */
export function withPath(figure, path) {
  const parts = partsOf(figure);
  const around = parts.find((part) => encloses(part.map(closed), path[0]));
  if (around) around.push(path);
  else parts.push([path]);
  return figureOf(parts);
}
