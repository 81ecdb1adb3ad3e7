// Arithmetic on points, each [x, y], and on rings, each a list of points. Angles are degrees from +x towards +y.

export const plus = ([x, y], [dx, dy]) => [x + dx, y + dy];
export const minus = ([x, y], [dx, dy]) => [x - dx, y - dy];
export const halfway = ([x1, y1], [x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
export const distance = (from, to) => Math.hypot(...minus(to, from));
export const angleOf = ([x, y]) => (Math.atan2(y, x) * 180) / Math.PI;
export const closed = (ring) => [...ring, ring[0]];
export const corners = ([left, top, right, bottom]) => [
  [left, top],
  [right, top],
  [right, bottom],
  [left, bottom],
];
export const centreOf = ([left, top, right, bottom]) => halfway([left, top], [right, bottom]);
/** Whether two bounds, each [left, top, right, bottom], touch or overlap. */
export const meet = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];
export const grown = ([left, top, right, bottom], by) => [left - by, top - by, right + by, bottom + by];
export const clamped = ([x, y], [left, top, right, bottom]) => [
  Math.max(left, Math.min(right, x)),
  Math.max(top, Math.min(bottom, y)),
];

/** For shapes whose figure starts with their centre. */
export const movedCentre = ([x, y, ...rest], [dx, dy]) => [x + dx, y + dy, ...rest];

export function turned([x, y], angle) {
  const cosine = Math.cos((angle * Math.PI) / 180);
  const sine = Math.sin((angle * Math.PI) / 180);
  return [x * cosine - y * sine, x * sine + y * cosine];
}

const UNIT_CIRCLE = closed(Array.from({ length: 40 }, (_, step) => turned([1, 0], step * 9)));

export const oval = (centre, rx, ry, angle) =>
  UNIT_CIRCLE.map(([x, y]) => plus(centre, turned([x * rx, y * ry], angle)));

/** [left, top, right, bottom] */
export function boundsOf(points) {
  let left = Infinity;
  let top = Infinity;
  let right = -Infinity;
  let bottom = -Infinity;
  for (const [x, y] of points) {
    left = Math.min(left, x);
    top = Math.min(top, y);
    right = Math.max(right, x);
    bottom = Math.max(bottom, y);
  }
  return [left, top, right, bottom];
}

/** How far the points stray from the line between the first and the farthest. It is 0 if they enclose nothing. */
export function breadthOf(points) {
  if (points.length < 3) return 0;
  const [first] = points;
  let farthest = first;
  for (const point of points) {
    if (distance(first, point) > distance(first, farthest)) farthest = point;
  }
  const angle = angleOf(minus(farthest, first));
  const [, top, , bottom] = boundsOf(points.map((point) => turned(point, -angle)));
  return bottom - top;
}

const edgesOf = (rings) => rings.flatMap((ring) => ring.map((point, at) => [ring[at - 1] ?? point, point]));

/** A ray from a point inside crosses the rings an odd number of times, which allows for holes. */
export function encloses(rings, [x, y]) {
  function crosses([[x1, y1], [x2, y2]]) {
    const spansTheRay = (y1 > y) !== (y2 > y);
    return spansTheRay && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  }
  return edgesOf(rings).filter(crosses).length % 2 === 1;
}

export function distanceToRings(rings, point) {
  return edgesOf(rings).reduce((least, [start, end]) => {
    const [dx, dy] = minus(end, start);
    const [x, y] = minus(point, start);
    const along = Math.max(0, Math.min(1, (x * dx + y * dy) / (dx * dx + dy * dy) || 0));
    return Math.min(least, Math.hypot(x - along * dx, y - along * dy));
  }, Infinity);
}
