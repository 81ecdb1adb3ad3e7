// A picture comes in square patches, at sizes that halve from level 0, so that any size of it pans alike.

const BLANK_TILE = "#2d3745";
const MOST_KEPT = 200;
// By address, the latest used last.
const kept = new Map();

/** It has a `bitmap`, whether that `isReady`, and a promise for when it has `loaded` or failed to. */
function patchAt(address) {
  const patch = kept.get(address) ?? fetchPatch(address);
  kept.delete(address);
  kept.set(address, patch);
  if (kept.size > MOST_KEPT) {
    const [oldest] = kept.keys();
    kept.delete(oldest);
  }
  return patch;
}

function fetchPatch(address) {
  const patch = { bitmap: new Image(), isReady: false };
  patch.bitmap.src = address;
  patch.loaded = patch.bitmap.decode().then(
    () => {
      patch.isReady = true;
    },
    () => kept.delete(address),
  );
  return patch;
}

/** Those that the camera needs, after the one patch of the whole picture, which shows until they have come. */
function* patchesInView({ number, picture }, camera) {
  if (!picture) return;
  const coarsest = picture.levels - 1;
  const [left, top, right, bottom] = camera.bounds;
  const sharpEnough = Math.floor(-Math.log2(camera.zoom * devicePixelRatio));
  const fitting = Math.max(0, Math.min(coarsest, sharpEnough));
  for (const level of new Set([coarsest, fitting])) {
    const side = picture.patch * 2 ** level;
    const first = (low) => Math.max(0, Math.floor(low / side));
    for (let row = first(top); row * side < Math.min(bottom, picture.height); row++) {
      for (let column = first(left); column * side < Math.min(right, picture.width); column++) {
        const start = [column * side, row * side];
        const end = [Math.min(start[0] + side, picture.width), Math.min(start[1] + side, picture.height)];
        yield { patch: patchAt(`picture/${number}/${level}/${column}/${row}`), start, end };
      }
    }
  }
}

/** Gives whether all that the camera needs has come. */
export async function loadPicture(image, camera) {
  const patches = [...patchesInView(image, camera)].map(({ patch }) => patch);
  await Promise.all(patches.map((patch) => patch.loaded));
  return patches.every((patch) => patch.isReady);
}

/** A tile's extent is known without its picture. */
function paintBlankTile(context, [width, height], camera) {
  context.fillStyle = BLANK_TILE;
  context.fillRect(...camera.pixelOf([0, 0]), width * camera.zoom, height * camera.zoom);
}

export function paintPicture(context, image, camera, whenMoreHaveCome) {
  if (!image.picture && image.tileSize) paintBlankTile(context, image.tileSize, camera);
  const inView = [...patchesInView(image, camera)];
  if (inView.length > 1 && inView.every(({ patch }) => patch.isReady)) inView.shift();
  // On whole pixels of the screen, or the seams would show.
  const snapped = (length) => Math.round(length * devicePixelRatio) / devicePixelRatio;
  for (const { patch, start, end } of inView) {
    const [left, top] = camera.pixelOf(start).map(snapped);
    const [right, bottom] = camera.pixelOf(end).map(snapped);
    if (patch.isReady) context.drawImage(patch.bitmap, left, top, right - left, bottom - top);
    else patch.loaded.then(() => patch.isReady && whenMoreHaveCome());
  }
}
