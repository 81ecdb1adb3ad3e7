// The stage: a picture, the layers over it, and on top whatever follows the pointer. Each is a canvas.
import { Refusal, waitFor } from "../api.js";
import { byId, write } from "../dom.js";
import { centreOf, meet, plus } from "../shapes/plane.js";
import { Camera } from "./camera.js";
import { Gestures } from "./gestures.js";
import { Pen } from "./pen.js";
import { loadPicture, paintPicture } from "./pyramid.js";

// Layers that take longer than this to paint are slid along during a pan or a zoom, and painted when it rests.
const QUICK_MILLISECONDS = 5;
const REST_MILLISECONDS = 140;
// As multiples of the zoom that shows everything.
const LEAST_ZOOM = 0.25;
const MOST_ZOOM = 2000;
const HINT_MILLISECONDS = 3000;

class Stage {
  image = null;
  camera = new Camera([0, 0], 1, [1, 1]);
  /** The view in use. It has paintLayers(pen) and paintTop(pen), and may have a `history`, an `editor` and `keys`. */
  view = {};

  #surface = byId("surface");
  // The bounds that were last fitted.
  #home = null;
  // The camera under which the layers were painted, and how long that took.
  #painted = null;
  #request = null;
  #rest = null;
  #hintTimer = null;
  #gestures = new Gestures(this.#surface, this);

  constructor() {
    new ResizeObserver(() => this.#resize()).observe(this.#surface);
  }

  /** The view's, unless there is nothing to edit, or the view `isBusy` with fetching another image. */
  get editor() {
    if (!this.image || this.view.isBusy) return null;
    return this.view.editor ?? null;
  }

  get #size() {
    return [this.#surface.clientWidth || 1, this.#surface.clientHeight || 1];
  }

  get #middle() {
    return centreOf([0, 0, ...this.#size]);
  }

  /** Without `bounds`, the camera stays. */
  show(image, bounds) {
    if (bounds || !image) this.#gestures.abandon();
    this.image = image;
    write({ notice: image?.notice ?? "" });
    if (bounds) this.fit(bounds);
    this.repaint();
  }

  /** Resolves when `show` would have the picture at once. */
  async prepare(image, bounds) {
    const hasCome = await waitFor(loadPicture(image, Camera.fitting(bounds, this.#size)));
    if (!hasCome) throw new Refusal(`The picture of ${image.name} has not come. Is the server still running?`);
  }

  /** Says for a moment why a gesture did nothing. */
  hint(text) {
    write({ hint: text });
    clearTimeout(this.#hintTimer);
    this.#hintTimer = setTimeout(() => write({ hint: "" }), HINT_MILLISECONDS);
  }

  fit(bounds = this.#home) {
    if (!bounds) return;
    this.#home = bounds;
    this.camera = Camera.fitting(bounds, this.#size);
    this.repaint();
  }

  /** How far the reviewer has zoomed in since the last fit. */
  get closeness() {
    return this.camera.zoom / Camera.fitting(this.#home, [this.camera.width, this.camera.height]).zoom;
  }

  carry(from, to, factor = 1) {
    if (!this.image || !Number.isFinite(factor)) return;
    const relative = this.camera.zoom / Camera.fitting(this.image.frame, this.#size).zoom;
    const least = Math.min(1, LEAST_ZOOM / relative);
    const most = Math.max(1, MOST_ZOOM / relative);
    this.camera = this.camera.carried(from, to, Math.max(least, Math.min(most, factor)));
    this.repaintTop();
  }

  /** By pixels, and about the middle. */
  nudge(by, factor = 1) {
    this.carry(this.#middle, plus(this.#middle, by), factor);
  }

  bringIntoView({ bounds }) {
    const centre = centreOf(bounds);
    if (!meet([...centre, ...centre], this.camera.bounds)) this.carry(this.camera.pixelOf(centre), this.#middle);
  }

  repaint() {
    this.#painted = null;
    this.repaintTop();
  }

  repaintTop() {
    this.#request ??= requestAnimationFrame(() => this.#paint());
  }

  #resize() {
    if (this.#home) {
      const zoom = this.closeness * Camera.fitting(this.#home, this.#size).zoom;
      this.camera = new Camera(this.camera.centre, zoom, this.#size);
    }
    for (const canvas of this.#surface.children) {
      canvas.width = Math.round(this.#size[0] * devicePixelRatio);
      canvas.height = Math.round(this.#size[1] * devicePixelRatio);
    }
    this.#painted = null;
    this.#paint();
  }

  #cleared(id) {
    const context = byId(id).getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, ...this.#size);
    return context;
  }

  #paint() {
    this.#request = null;
    const picture = this.#cleared("picture");
    const top = new Pen(this.#cleared("top"), this.camera);
    if (!this.image) {
      this.#cleared("layers");
      return;
    }
    paintPicture(picture, this.image, this.camera, () => this.repaintTop());
    this.view.paintTop?.(top);
    // Without a graphics card, even an empty canvas slows each frame.
    byId("top").hidden = !top.hasDrawn;
    if (this.#painted?.camera === this.camera) return;
    clearTimeout(this.#rest);
    if (this.#painted?.took > QUICK_MILLISECONDS) this.#slideLayers();
    else this.#paintLayers();
  }

  #paintLayers() {
    const started = performance.now();
    const pen = new Pen(this.#cleared("layers"), this.camera);
    this.view.paintLayers(pen);
    pen.shade(this.image.ownedByOthers ?? []);
    byId("layers").style.transform = "";
    this.#painted = { camera: this.camera, took: performance.now() - started };
  }

  #slideLayers() {
    const before = this.#painted.camera;
    const [x, y] = this.camera.pixelOf(before.pointAt([0, 0]));
    byId("layers").style.transform = `translate(${x}px, ${y}px) scale(${this.camera.zoom / before.zoom})`;
    this.#rest = setTimeout(() => this.repaint(), REST_MILLISECONDS);
  }
}

export const stage = new Stage();
