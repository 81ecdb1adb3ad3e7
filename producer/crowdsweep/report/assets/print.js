// No script runs once the browser has laid the page out for paper. So the page takes the paper's width beforehand.
function layOut(forPaper) {
  document.body.classList.toggle("paper", forPaper);
  document.querySelectorAll(".plot").forEach(fitPlot);
  undrawn.splice(0).forEach(setUpFigure);
  for (const table of document.querySelectorAll("table")) {
    table.style.zoom = "";
    if (forPaper) table.style.zoom = Math.min(1, table.parentElement.clientWidth / table.offsetWidth);
  }
}

addEventListener("beforeprint", () => layOut(true));
addEventListener("afterprint", () => layOut(false));
