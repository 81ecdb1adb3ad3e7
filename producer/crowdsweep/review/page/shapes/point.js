// A shape's module works on figures: the cells of one mark, in the order of the shape's columns. It may export:
//   rings(figure)                  the lines to draw; a ring of one point is drawn as a symbol
//   moved(figure, by)              the figure, moved by [dx, dy]
//   handles(figure)                the points by which it is resized
//   pulled(figure, handle, to)     the figure, with that handle taken to a point
//   drawn(path)                    a new figure from the points that the pointer passed
//   advice                         how to draw one
//   isClicked, isTraced            whether one click draws it, or a whole path; otherwise a drag's two ends do
export { movedCentre as moved } from "./plane.js";

export const advice = "Click on the picture to add an object there.";
export const rings = (figure) => [[figure]];
export const drawn = (path) => path.at(-1);
export const isClicked = true;
