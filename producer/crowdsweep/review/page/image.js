// What there is to see of one image. An item is anything with a figure: a mark, a group, or an object being edited.
import { get } from "./api.js";
import { boundsOf, centreOf, distance, distanceToRings, encloses, grown, meet } from "./shapes/plane.js";
import { stage } from "./stage/stage.js";
import { shape, study } from "./study.js";

export function itemOf(fields) {
  const rings = shape.rings(fields.figure);
  return { ...fields, rings, bounds: boundsOf(rings.flat()) };
}

/** The query may ask for only the surroundings of a group (`around`), or for no `marks` or no `crowd` at all. */
export async function loadScene(image, query) {
  const scene = await get(`scene/${image}`, query);
  return { ...scene, marks: scene.marks.map(itemOf), groups: scene.groups.map(itemOf) };
}

/** With the picture's tiles for its frame, so that it shows at once. */
export async function loadWholeScene(image, query) {
  const scene = await loadScene(image, query);
  await stage.prepare(scene, scene.frame);
  return scene;
}

export const isObject = (group) => (group.verdict ? group.verdict === "yes" : group.kept);

/** The item whose line is nearest, within a tolerance; failing that, the smallest around the point. */
export function itemAt(items, point, tolerance) {
  const reach = grown([...point, ...point], tolerance);
  const near = items.filter((item) => meet(item.bounds, reach));
  const least = (candidates, measure) => candidates.toSorted((a, b) => measure(a) - measure(b))[0];
  const gap = (item) => distanceToRings(item.rings, point);
  const around = study.hasArea ? near.filter((item) => encloses(item.rings, point)) : [];
  const size = (item) => distance(item.bounds, centreOf(item.bounds));
  return (
    least(
      near.filter((item) => gap(item) <= tolerance),
      gap,
    ) ??
    least(around, size) ??
    null
  );
}
