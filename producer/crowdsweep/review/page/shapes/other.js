// A shape that has no module here. The server sends its outline with its cells, and moves those by `shift`.
import { plus } from "./plane.js";

export const rings = ({ outline, shift }) => outline.map((ring) => ring.map((point) => plus(point, shift)));
export const moved = (figure, by) => ({ ...figure, shift: plus(figure.shift, by) });
