// A click on a heading sorts its table by that column, and a second click reverses the order.

function asNumber(text) {
  return parseFloat(text.replaceAll(",", ""));
}

// As numbers where both are, and otherwise as text.
function compareCells(first, second) {
  return asNumber(first) - asNumber(second) || first.localeCompare(second);
}

function sortTable(table, heading) {
  const ascending = heading.ariaSort !== "ascending";
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";

  const body = table.tBodies[0];
  const direction = ascending ? 1 : -1;
  const textOf = row => row.cells[heading.cellIndex].textContent;
  const rows = [...body.rows].sort((first, second) => direction * compareCells(textOf(first), textOf(second)));
  body.append(...rows);
}

for (const table of document.querySelectorAll(".sortable")) {
  for (const heading of table.tHead.rows[0].cells) heading.onclick = () => sortTable(table, heading);
}
