// Draws each figure from the definition inside it, and works its buttons.

// A drag that zooms cannot also scroll, so on a touch screen it waits for the Zoom button.
const TOUCH = matchMedia("(pointer: coarse)").matches;
const KEY_WIDTH = 115, KEY_HEIGHT = 19, TICKS_HEIGHT = 30, TALLEST_ASPECT = 0.85;

// The figure of an image is as high as that image and its legend need, up to a limit.
function sizeOf(plot, { height, meta }) {
  const width = plot.clientWidth;
  if (!meta) return { width, height };
  const legend = KEY_HEIGHT * Math.ceil(meta.keys / Math.floor(width / KEY_WIDTH));
  return { width, height: Math.round(width * Math.min(meta.aspect, TALLEST_ASPECT) + legend + TICKS_HEIGHT) };
}

function fitPlot(plot) {
  if (plot.layout && plot.layout.width !== plot.clientWidth) Plotly.relayout(plot, sizeOf(plot, plot.layout));
}

async function setUpFigure(figure) {
  const [plot, reset, whole, zoom, download] =
    [".plot", ".reset", ".whole", ".zoom", ".download"].map(part => figure.querySelector(part));

  function draw() {
    const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
    reset.hidden = true;
    zoom.hidden = !TOUCH;
    const own = { ...sizeOf(plot, layout), dragmode: TOUCH ? false : "zoom" };
    return Plotly.react(plot, data, { ...layout, ...own }, { displayModeBar: false, doubleClick: false, showTips: false });
  }

  await draw();
  plot.on("plotly_relayout", change => { if (!("width" in change)) reset.hidden = false; });
  plot.on("plotly_doubleclick", draw);
  reset.onclick = draw;
  zoom.onclick = () => { zoom.hidden = true; Plotly.relayout(plot, { dragmode: "zoom" }); };
  if (whole) whole.onclick = () => Plotly.relayout(plot, { "xaxis.autorange": true, "yaxis.autorange": true });
  download.onclick = () => Plotly.downloadImage(plot, {
    format: "svg", filename: figure.dataset.file, width: plot.layout.width, height: plot.layout.height,
  });
  new ResizeObserver(() => requestAnimationFrame(() => fitPlot(plot))).observe(plot);
  figure.dataset.drawn = "";
}

// One at a time, so that the top of the page can be read and used meanwhile.
const undrawn = [...document.querySelectorAll("figure")];
(async () => {
  while (undrawn.length) {
    await new Promise(resolve => setTimeout(resolve));
    await Promise.all(undrawn.splice(0, 1).map(setUpFigure));
  }
  document.body.dataset.drawn = "all";
})();
