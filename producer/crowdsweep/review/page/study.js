// What holds for the whole study: its shape, its classes and their colours.
import { get } from "./api.js";

export const study = await get("study");
export const shape = await import(`./shapes/${study.module}.js`);

// Okabe and Ito's colours, for colour-blind readers. What a colour says of a group, its line or badge says too.
export const SKY = "#56b4e9";
export const ORANGE = "#e69f00";
export const GREEN = "#009e73";
export const VERMILION = "#d55e00";
export const YELLOW = "#f0e442";
export const WHITE = "#ffffff";
export const INK = "#10151c";
const PALETTE = [SKY, ORANGE, GREEN, "#cc79a7", YELLOW, VERMILION, "#0072b2", "#b8a4ff", "#b5835a"];

const places = new Map(study.classes.map((name, place) => [name, place]));

/** `otherwise` is for what has no class. */
export function colourOf(className, otherwise) {
  if (!className) return otherwise;
  if (!places.has(className)) places.set(className, places.size);
  return PALETTE[places.get(className) % PALETTE.length];
}
