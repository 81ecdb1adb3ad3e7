// What Browse and Check say of a group.
import { amount, counted } from "../dom.js";

export function standingOf({ id, kept, verdict, class: className }) {
  const what =
    id === null ? "Added object" : ({ yes: "Confirmed", no: "Rejected" }[verdict] ?? (kept ? "Object" : "Near miss"));
  return className ? `${what}: ${className}` : what;
}

export function supportOf({ id, kept, volunteers, marks }, { viewers }) {
  if (id === null) return "No group of marks lies here.";
  const support = volunteers
    ? `${amount(volunteers)} of ${counted(viewers, "viewer")} marked it`
    : `It has ${counted(marks, "mark")}`;
  return `${support}, and the crowd's catalogue ${kept ? "keeps it" : "leaves it out"}.`;
}
