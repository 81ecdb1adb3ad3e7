// Draws each figure from the definition inside it, and works its buttons.

// A drag that zooms cannot also scroll, so on a touch screen it waits for the Zoom button.
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;
const PLOTLY_SETTINGS = { displayModeBar: false, doubleClick: false, showTips: false };
const KEY_WIDTH = 115;
const KEY_HEIGHT = 19;
const TICKS_HEIGHT = 30;
const TALLEST_ASPECT = 0.85;

// A chart has a fixed height. The figure of an image, which has `meta`, is as high as that image and its legend need.
function sizeOf(plot, layout) {
  const width = plot.clientWidth;
  if (!layout.meta) return { width, height: layout.height };
  const keysInARow = Math.floor(width / KEY_WIDTH);
  const legendHeight = KEY_HEIGHT * Math.ceil(layout.meta.keys / keysInARow);
  const imageHeight = width * Math.min(layout.meta.aspect, TALLEST_ASPECT);
  return { width, height: Math.round(imageHeight + legendHeight + TICKS_HEIGHT) };
}

function fitPlot(plot) {
  if (plot.layout && plot.layout.width !== plot.clientWidth) Plotly.relayout(plot, sizeOf(plot, plot.layout));
}

async function setUpFigure(figure) {
  const plot = figure.querySelector(".plot");
  const resetButton = figure.querySelector(".reset");
  const wholeButton = figure.querySelector(".whole");
  const zoomButton = figure.querySelector(".zoom");
  const downloadButton = figure.querySelector(".download");

  function draw() {
    const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
    resetButton.hidden = true;
    zoomButton.hidden = !IS_TOUCH;
    const dragmode = IS_TOUCH ? false : "zoom";
    return Plotly.react(plot, data, { ...layout, ...sizeOf(plot, layout), dragmode }, PLOTLY_SETTINGS);
  }

  await draw();
  plot.on("plotly_relayout", change => {
    const isResize = "width" in change;
    if (!isResize) resetButton.hidden = false;
  });
  plot.on("plotly_doubleclick", draw);
  resetButton.onclick = draw;
  zoomButton.onclick = () => {
    zoomButton.hidden = true;
    Plotly.relayout(plot, { dragmode: "zoom" });
  };
  if (wholeButton) {
    wholeButton.onclick = () => Plotly.relayout(plot, { "xaxis.autorange": true, "yaxis.autorange": true });
  }
  downloadButton.onclick = () => {
    const { width, height } = plot.layout;
    Plotly.downloadImage(plot, { format: "svg", filename: figure.dataset.file, width, height });
  };
  new ResizeObserver(() => requestAnimationFrame(() => fitPlot(plot))).observe(plot);
  figure.dataset.drawn = "";
}

const undrawn = [...document.querySelectorAll("figure")];

// One at a time, so that the top of the page can be read and used meanwhile. Printing takes the rest at once.
async function drawFigures() {
  while (undrawn.length) {
    await new Promise(resolve => setTimeout(resolve));
    const next = undrawn.shift();
    if (next) await setUpFigure(next);
  }
  document.body.dataset.drawn = "all";
}

drawFigures();
