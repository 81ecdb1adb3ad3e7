function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const number = text => parseFloat(text.replaceAll(",", ""));
  const order = (a, b) => number(a) - number(b) || a.localeCompare(b);
  headings.forEach((heading, column) => heading.onclick = () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach(other => other.ariaSort = null);
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const text = row => row.cells[column].textContent;
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => direction * order(text(a), text(b))));
  });
}

document.querySelectorAll(".sortable").forEach(makeSortable);
