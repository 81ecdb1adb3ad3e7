// What there is to see of one image. An item is anything with a figure: a mark, a group, or an object being edited.
import { get } from "./api.js";
import { boundsOf, centreOf, distance, distanceToRings, encloses, grown, meet } from "./shapes/plane.js";
import { stage } from "./stage/stage.js";
import { shape, study } from "./study.js";

// Of two items around a click, the smaller is favoured by this share of the difference in their radii.
const WEIGHT_OF_SIZE = 0.3;
// A little room around a picture, from which a drag can start for an object on its edge.
const MARGIN = 0.01;

export function itemOf(fields) {
  const rings = shape.rings(fields.figure);
  return { ...fields, rings, bounds: boundsOf(rings.flat()) };
}

/** The query may ask for only the surroundings of a group (`around`), or for no `marks` or no `crowd` at all. */
export async function loadImage(number, query) {
  const image = await get(`image/${number}`, query);
  const frame = grown(image.frame, MARGIN * distance(image.frame.slice(0, 2), image.frame.slice(2)));
  return { ...image, frame, marks: image.marks.map(itemOf), groups: image.groups.map(itemOf) };
}

/** With the picture for its frame, so that it shows at once. */
export async function loadWholeImage(number, query) {
  const image = await loadImage(number, query);
  await stage.prepare(image, image.frame);
  return image;
}

export const isUnreadable = (image) => study.hasPictures && !image.picture;
export const isObject = (group) => (group.verdict ? group.verdict === "yes" : group.kept);

/** Under --tiles: whether an item lies where another tile counts the objects. The server says so for a group. */
export function isOthers(item, image) {
  if (typeof item.isOwned === "boolean") return !item.isOwned;
  const centre = centreOf(item.bounds);
  return image.ownedByOthers.some((bounds) => meet(bounds, [...centre, ...centre]));
}

function least(items, measure) {
  return items.toSorted((a, b) => measure(a) - measure(b))[0] ?? null;
}

/** Of the items around a point, the one that it is most in the middle of. Failing that, the nearest line in reach. */
export function itemAt(items, point, tolerance) {
  const reach = grown([...point, ...point], tolerance);
  const near = items.filter((item) => meet(item.bounds, reach));
  const around = near.filter((item) => study.hasArea && encloses(item.rings, point));
  if (around.length) {
    return least(around, ({ bounds }) => {
      const centre = centreOf(bounds);
      const radius = distance(bounds.slice(0, 2), centre);
      return distance(point, centre) + WEIGHT_OF_SIZE * radius;
    });
  }
  const gap = (item) => distanceToRings(item.rings, point);
  const inReach = near.filter((item) => gap(item) <= tolerance);
  return least(inReach, gap);
}
