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
// Steps of this many degrees never come back to a hue.
const GOLDEN_ANGLE = 137.508;

const colours = new Map();

/** `otherwise` is for what has no class. */
export function colourOf(className, otherwise) {
  if (!className) return otherwise;
  if (!colours.has(className)) colours.set(className, colourAt(colours.size));
  return colours.get(className);
}

function colourAt(place) {
  if (place < PALETTE.length) return PALETTE[place];
  const hue = (100 + (place - PALETTE.length) * GOLDEN_ANGLE) % 360;
  const lightness = place % 2 ? 72 : 58;
  return `hsl(${hue} 95% ${lightness}%)`;
}

for (const name of study.classes) colourOf(name);
