// Draws items so that they show on any ground: each line lies on a dark one.
import { corners, grown, meet } from "../shapes/plane.js";
import { GREEN, INK, VERMILION, WHITE, YELLOW, colourOf, study } from "../study.js";

const HALO = "rgb(0 0 0 / 55%)";
// Each badge's colour, and its sign as an SVG path from its centre.
const BADGES = { yes: [GREEN, "m-3 0 l2 2.5 l4 -5"], no: [VERMILION, "m-2.5 -2.5 l5 5 m0 -5 l-5 5"] };

/** In pixels. A point's ring grows with the zoom, so that it neither crowds an overview nor hides what it stands for. */
export const ringRadius = ({ zoom }) => Math.max(3.5, Math.min(15, 0.55 * study.reach * zoom));

export class Pen {
  hasDrawn = false;

  constructor(context, camera) {
    this.context = context;
    this.camera = camera;
    this.view = grown(camera.bounds, 40 / camera.zoom);
    this.radius = ringRadius(camera);
    context.lineJoin = "round";
  }

  sees(item) {
    return meet(item.bounds, this.view);
  }

  outline(item, colour, { width = 2, dash = [], halo = true } = {}) {
    this.context.beginPath();
    for (const ring of item.rings) {
      const pixels = ring.map((point) => this.camera.pixelOf(point));
      if (pixels.length === 1) this.context.arc(...pixels[0], this.radius, 0, 2 * Math.PI);
      else this.#follow(pixels);
    }
    if (halo) this.#stroke(HALO, width + 1.5);
    this.context.setLineDash(dash);
    this.#stroke(colour, width);
    this.context.setLineDash([]);
  }

  /** An open line through some points. */
  path(points, colour, options) {
    if (points.length > 1) this.outline({ rings: [points] }, colour, options);
  }

  /** A volunteer's mark: a dot or a thin line. */
  mark(item, colour, isBold) {
    const [ring] = item.rings;
    if (ring.length === 1) {
      const side = Math.min(4, this.radius / 2.5) + (isBold ? 2 : 0);
      this.#square(this.camera.pixelOf(ring[0]), side, colour);
      return;
    }
    this.context.globalAlpha = isBold ? 1 : 0.5;
    this.outline(item, colour, { width: 1, halo: isBold });
    this.context.globalAlpha = 1;
  }

  /** An item's class by name, above it, as colours alone cannot tell many classes apart. */
  label(item) {
    if (!item.class) return;
    const { context } = this;
    const [left, top] = this.#surround(item);
    context.font = "600 12px Inter, system-ui, sans-serif";
    const width = context.measureText(item.class).width + 22;
    const x = Math.max(0, Math.min(left, this.camera.width - width));
    const y = Math.max(0, top - 23);
    context.fillStyle = INK;
    context.fillRect(x, y, width, 19);
    this.#square([x + 9, y + 9.5], 7, colourOf(item.class));
    context.fillStyle = WHITE;
    context.fillText(item.class, x + 17, y + 14);
  }

  badge(item, verdict) {
    const { context } = this;
    const [colour, sign] = BADGES[verdict];
    const [x, y] = this.#topRight(item);
    context.beginPath();
    context.arc(x, y, 6.5, 0, 2 * Math.PI);
    context.fillStyle = colour;
    context.fill();
    this.#stroke(INK, 1);
    this.#stroke(WHITE, 1.6, new Path2D(`M${x} ${y} ${sign}`));
  }

  /** Four corners around an item, clear of it. */
  brackets(item) {
    const arm = 9;
    const bounds = this.#surround(item);
    const inward = corners([arm, arm, -arm, -arm]);
    const bracket = ([x, y], at) => `M${x + inward[at][0]} ${y} H${x} v${inward[at][1]}`;
    const path = new Path2D(corners(bounds).map(bracket).join(" "));
    this.#stroke(HALO, 5, path);
    this.#stroke(YELLOW, 2.5, path);
  }

  /** Dims all but an item and its nearest surroundings. */
  spotlight(item) {
    const { context, camera } = this;
    const [left, top, right, bottom] = this.#pixelBounds(item);
    const middle = [(left + right) / 2, (top + bottom) / 2];
    const clear = Math.hypot(right - left, bottom - top) / 2 + 70;
    const shade = context.createRadialGradient(...middle, clear, ...middle, clear + 90);
    shade.addColorStop(0, "rgb(0 0 0 / 0%)");
    shade.addColorStop(1, "rgb(0 0 0 / 22%)");
    context.fillStyle = shade;
    context.fillRect(0, 0, camera.width, camera.height);
  }

  /** Darkens some rectangles, each given by its bounds. They are one path, so no seam shows between them. */
  shade(rectangles) {
    this.context.beginPath();
    for (const bounds of rectangles) {
      const [left, top, right, bottom] = this.#pixelBounds({ bounds });
      this.context.rect(left, top, right - left, bottom - top);
    }
    this.context.fillStyle = HALO;
    this.context.fill();
  }

  handle(point, side, colour = WHITE) {
    this.#square(this.camera.pixelOf(point), side, colour);
  }

  #pixelBounds({ bounds }) {
    return [...this.camera.pixelOf(bounds), ...this.camera.pixelOf(bounds.slice(2))];
  }

  /** In pixels: bounds that are clear of an item, and of a point's ring. */
  #surround(item) {
    const ring = item.rings[0].length === 1 ? this.radius : 0;
    return grown(this.#pixelBounds(item), ring + 9);
  }

  #topRight(item) {
    const [ring] = item.rings;
    const away = ring.length === 1 ? 0.7 * this.radius + 3 : 0;
    const [x, y] = this.camera.pixelOf(
      ring.reduce((best, each) => (each[0] - each[1] > best[0] - best[1] ? each : best)),
    );
    return [x + away, y - away];
  }

  #follow(pixels) {
    this.context.moveTo(...pixels[0]);
    for (const pixel of pixels) this.context.lineTo(...pixel);
  }

  /** Without a path, the context's present one. */
  #stroke(colour, width, path) {
    this.context.strokeStyle = colour;
    this.context.lineWidth = width;
    if (path) this.context.stroke(path);
    else this.context.stroke();
    this.hasDrawn = true;
  }

  #square([x, y], side, colour) {
    this.context.fillStyle = HALO;
    this.context.fillRect(x - side / 2 - 1, y - side / 2 - 1, side + 2, side + 2);
    this.context.fillStyle = colour;
    this.context.fillRect(x - side / 2, y - side / 2, side, side);
    this.hasDrawn = true;
  }
}
