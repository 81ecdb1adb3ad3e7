// What Browse and Check say of a group.
import { amount, counted } from "../dom.js";

function kindOf({ id, kept, verdict }) {
  if (id === null) return "Added object";
  if (verdict) return verdict === "yes" ? "Confirmed" : "Rejected";
  return kept ? "Object" : "Near miss";
}

export function statusOf(group) {
  return group.class ? `${kindOf(group)}: ${group.class}` : kindOf(group);
}

export function supportOf({ id, kept, volunteers, marks }, { viewers }) {
  if (id === null) return "No group of marks lies here.";
  const fate = kept ? "keeps it" : "leaves it out";
  if (!volunteers) return `It has ${counted(marks, "mark")}, and the crowd's catalogue ${fate}.`;
  return `${amount(volunteers)} of ${counted(viewers, "viewer")} marked it, and the crowd's catalogue ${fate}.`;
}
