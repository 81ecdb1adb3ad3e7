// Browse, under --tiles: a whole scene as a map of its tiles and objects. A click opens the tile.
import { get } from "../api.js";
import { tallyOfClasses } from "../classes.js";
import { amount, byId, counted, element, onlyLatest, write } from "../dom.js";
import { shows } from "../layers.js";
import { boundsOf, centreOf, closed, distance, encloses, grown, meet } from "../shapes/plane.js";
import { stage } from "../stage/stage.js";
import { GREEN, SKY, YELLOW, colourOf, study } from "../study.js";
import { browse } from "./browse.js";

const TILE_LINE = "#5b6778";
const MARGIN = 0.03;

let scene = null;
let hovered = null;
const latest = onlyLatest();

/** Of the tiles around a point, the one whose middle is nearest. */
function tileAt(point) {
  const around = scene.tiles.filter((tile) => meet(tile.bounds, [...point, ...point]) && encloses(tile.rings, point));
  const gap = (tile) => distance(point, centreOf(tile.bounds));
  return around.toSorted((a, b) => gap(a) - gap(b))[0] ?? null;
}

function hover(point) {
  const tile = point && tileAt(point);
  if (tile !== hovered) stage.repaintTop();
  hovered = tile;
  write({ "map-tile": tile ? `${tile.name}: ${counted(tile.objects, "object")}` : "Click a tile to open it." });
  return tile ? "pointer" : "";
}

function tap(point) {
  const tile = tileAt(point);
  if (tile) location.hash = `browse/${tile.image}`;
}

async function open(number = 0) {
  const found = await latest(get(`scene/${number}`));
  if (!found || stage.view !== map) return;
  const tiles = found.tiles.map((tile) => ({ ...tile, rings: [closed(tile.corners)], bounds: boundsOf(tile.corners) }));
  const objects = found.objects.map((each) => ({ ...each, bounds: [...each.place, ...each.place] }));
  const bounds = boundsOf(tiles.flatMap((tile) => tile.corners));
  const frame = grown(bounds, MARGIN * distance(bounds.slice(0, 2), bounds.slice(2)));
  const isThinned = objects.length < found.count;
  scene = { tiles, objects, frame };
  byId("map-scene").value = number;
  byId("map-tally").replaceChildren(...tallyOfClasses(objects));
  write({
    "map-tiles": amount(tiles.length),
    "map-objects": amount(found.count),
    "map-signed": amount(tiles.filter((tile) => tile.signedOff).length),
    "map-thinned": isThinned ? `The map shows ${amount(objects.length)} of them, and so do the classes below.` : "",
  });
  hover(null);
  stage.show(scene, frame);
}

for (const [value, name] of study.scenes.entries()) byId("map-scene").append(element("option", { value }, name));
byId("map-scene").onchange = ({ target }) => {
  location.hash = `map/${target.value}`;
  target.blur();
};

export const map = {
  tab: "browse",
  hover,
  tap,
  enter: browse.enter,
  keys: browse.keys,
  open,
  paintLayers(pen) {
    const tiles = scene.tiles.filter((tile) => pen.sees(tile));
    const linesOf = (some) => ({ rings: some.flatMap((tile) => tile.rings) });
    pen.outline(linesOf(tiles), TILE_LINE, { width: 1, halo: false });
    pen.outline(linesOf(tiles.filter((tile) => tile.signedOff)), GREEN, { halo: false });
    if (!shows("objects")) return;
    for (const each of scene.objects) {
      if (pen.sees(each)) pen.handle(each.place, 3, colourOf(each.class, SKY));
    }
  },
  paintTop(pen) {
    if (hovered) pen.outline(hovered, YELLOW);
  },
};
