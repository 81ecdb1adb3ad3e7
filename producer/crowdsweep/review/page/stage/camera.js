// Where the stage looks. Points are in the marks' coordinates, and pixels are the stage's own.
import { centreOf } from "../shapes/plane.js";

export class Camera {
  /** `zoom` is in pixels for each unit of the marks. */
  constructor(centre, zoom, [width, height]) {
    this.centre = centre;
    this.zoom = zoom;
    this.width = width;
    this.height = height;
  }

  static fitting(bounds, size) {
    const zoom = Math.min(size[0] / (bounds[2] - bounds[0]), size[1] / (bounds[3] - bounds[1]));
    return new Camera(centreOf(bounds), zoom, size);
  }

  get bounds() {
    return [...this.pointAt([0, 0]), ...this.pointAt([this.width, this.height])];
  }

  pixelOf([x, y]) {
    return [(x - this.centre[0]) * this.zoom + this.width / 2, (y - this.centre[1]) * this.zoom + this.height / 2];
  }

  pointAt([x, y]) {
    return [(x - this.width / 2) / this.zoom + this.centre[0], (y - this.height / 2) / this.zoom + this.centre[1]];
  }

  /** Zoomed by a factor, with what was at one pixel now at another. */
  carried(from, to, factor = 1) {
    const [x, y] = this.pointAt(from);
    const zoom = this.zoom * factor;
    const centre = [x - (to[0] - this.width / 2) / zoom, y - (to[1] - this.height / 2) / zoom];
    return new Camera(centre, zoom, [this.width, this.height]);
  }
}
