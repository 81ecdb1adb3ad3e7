// A picture comes in square tiles, at sizes that halve from level 0, so that any size of it pans alike.

const MOST_KEPT = 200;
// By address, the latest used last.
const kept = new Map();

function tileAt(address) {
  let tile = kept.get(address);
  if (!tile) {
    const image = Object.assign(new Image(), { src: address });
    tile = { image, isReady: false };
    tile.loaded = image.decode().then(
      () => (tile.isReady = true),
      () => kept.delete(address),
    );
  }
  kept.delete(address);
  kept.set(address, tile);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  return tile;
}

/** Those that the camera needs, after the one tile of the whole picture, which shows until they have come. */
function* tilesInView({ image, picture }, camera) {
  if (!picture) return;
  const coarsest = picture.levels - 1;
  const [left, top, right, bottom] = camera.bounds;
  const fitting = Math.max(0, Math.min(coarsest, Math.floor(-Math.log2(camera.zoom * devicePixelRatio))));
  for (const level of new Set([coarsest, fitting])) {
    const side = picture.tile * 2 ** level;
    const first = (low) => Math.max(0, Math.floor(low / side));
    for (let row = first(top); row * side < Math.min(bottom, picture.height); row++) {
      for (let column = first(left); column * side < Math.min(right, picture.width); column++) {
        const end = [Math.min((column + 1) * side, picture.width), Math.min((row + 1) * side, picture.height)];
        yield [tileAt(`tile/${image}/${level}/${column}/${row}`), [column * side, row * side], end];
      }
    }
  }
}

export const loadTiles = (scene, camera) => Promise.all([...tilesInView(scene, camera)].map(([tile]) => tile.loaded));

export function paintTiles(context, scene, camera, whenMoreHaveCome) {
  const tiles = [...tilesInView(scene, camera)];
  if (tiles.length > 1 && tiles.every(([tile]) => tile.isReady)) tiles.shift();
  // On whole pixels of the screen, or the seams would show.
  const pixelOf = (point) =>
    camera.pixelOf(point).map((each) => Math.round(each * devicePixelRatio) / devicePixelRatio);
  for (const [tile, start, end] of tiles) {
    const [left, top] = pixelOf(start);
    const [right, bottom] = pixelOf(end);
    if (tile.isReady) context.drawImage(tile.image, left, top, right - left, bottom - top);
    else tile.loaded.then(() => tile.isReady && whenMoreHaveCome());
  }
}
