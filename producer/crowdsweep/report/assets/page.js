// Plotly reads its text as markup, so no name from a user's table is ever passed to it.
const data = JSON.parse(document.getElementById("data").textContent);

// Okabe and Ito's colours, for colour-blind readers. Each meaning also has a shape of its own.
const BLUE = "#0072b2", SKY = "#56b4e9", VERMILION = "#d55e00", GREY = "#9aa3ad", INK = "#1b2430";
const CLUSTER_COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", SKY];

function draw(id, traces, layout) {
  const figure = document.getElementById(id);
  const plot = figure.appendChild(document.createElement("div"));
  const button = figure.appendChild(document.createElement("button"));
  Object.assign(button, { type: "button", className: "download", textContent: "Download SVG" });
  button.onclick = () => Plotly.downloadImage(plot, { format: "svg", filename: id, width: plot.clientWidth, height: layout.height });
  const shared = {
    margin: { l: 58, r: 12, t: 34, b: 46 },
    font: { family: "Helvetica, Arial, sans-serif", size: 13, color: INK },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
    hovermode: "closest",
  };
  return Plotly.newPlot(plot, traces, { ...shared, ...layout }, { displayModeBar: false, responsive: true });
}

const titled = (text, more) => ({ title: { text }, gridcolor: "#eceff2", zeroline: false, ...more });

function drawTradeOff() {
  const settings = data.axes.map((name, i) => `${name} %{customdata[${i}]}`).join("<br>");
  const dots = (name, { delta, score, settings: customdata }, style) => ({
    name, x: delta, y: score, customdata, mode: "markers", ...style,
    hovertemplate: `${data.objective} %{y:.5f}, delta %{x:.5f}<br>${settings}<extra></extra>`,
  });
  const { all, frontier, best } = data.trade_off;
  return draw("trade-off", [
    dots("combinations", all, { marker: { color: SKY, size: 5, opacity: 0.65 } }),
    dots("frontier", frontier, { mode: "lines+markers", line: { color: INK, width: 1, shape: "hv" }, marker: { color: INK, size: 7, symbol: "diamond" } }),
    dots("best", best, { marker: { color: VERMILION, size: 15, symbol: "star", line: { color: "#fff", width: 1 } } }),
  ], {
    height: 440, xaxis: titled("delta (mean distance of a match)"), yaxis: titled(data.objective),
    shapes: [{
      type: "line", xref: "paper", x0: 0, x1: 1, y0: data.min_f1, y1: data.min_f1, showlegend: true,
      name: `filter: ${data.objective} above ${data.min_f1}`, line: { color: VERMILION, width: 1.5, dash: "dash" },
    }],
  });
}

function drawHeatMap({ x, y, scores }, i) {
  const axis = side => titled(side.name, { type: "category", showgrid: false, nticks: 12 });
  return draw(`heat-map-${i}`, [
    {
      type: "heatmap", x: x.labels, y: y.labels, z: scores, colorscale: "Viridis", colorbar: { thickness: 10, outlinewidth: 0 },
      hovertemplate: `${data.objective} %{z:.5f}<br>${x.name} %{x}<br>${y.name} %{y}<extra></extra>`,
    },
    { x: [x.best], y: [y.best], mode: "markers", hoverinfo: "skip", marker: { symbol: "circle-open", size: 12, color: INK, line: { width: 2 } } },
  ], {
    height: 320, showlegend: false, margin: { l: 52, r: 0, t: 8, b: 52 },
    xaxis: { ...axis(x), range: [-0.5, x.labels.length - 0.5] }, yaxis: { ...axis(y), range: [-0.5, y.labels.length - 0.5] },
  });
}

function drawOffsets({ points, mean, reach }) {
  const centred = { zeroline: true, zerolinecolor: INK, constrain: "domain" };
  return draw("offsets", [
    { name: "matches", x: points[0], y: points[1], mode: "markers", hoverinfo: "x+y", marker: { color: SKY, size: 4, opacity: 0.6 } },
    { name: "mean", x: [mean[0]], y: [mean[1]], mode: "markers", hoverinfo: "x+y", marker: { color: VERMILION, size: 14, symbol: "cross", line: { color: "#fff", width: 1 } } },
  ], {
    height: 380,
    xaxis: titled("x offset", { ...centred, range: [-reach, reach] }),
    yaxis: titled("y offset", { ...centred, range: [reach, -reach], scaleanchor: "x" }),
  });
}

function drawImage(id, { marks, labels, centroids, experts, matched, picture }) {
  const trace = (name, points, style) => ({
    name, x: points.map(point => point[0]), y: points.map(point => point[1]), mode: "markers", hoverinfo: "x+y+name", ...style,
  });
  // Over a picture, white lines stand out better than dark ones.
  const ink = picture ? "#fff" : INK;
  const size = centroids.length + experts.length > 60 ? 0.65 : 1;
  const taken = new Set(matched);
  const colours = labels.filter(label => label >= 0).map(label => CLUSTER_COLOURS[label % CLUSTER_COLOURS.length]);
  const lines = experts.flatMap((expert, i) => matched[i] < 0 ? [] : [expert, centroids[matched[i]], [null, null]]);
  const outline = (symbol, color, diameter, width) => ({ marker: { symbol, color, size: diameter * size, line: { color, width } } });
  return draw(id, [
    trace("noise", marks.filter((_, i) => labels[i] < 0), { marker: { color: GREY, size: 4 * size } }),
    trace("clustered", marks.filter((_, i) => labels[i] >= 0), { marker: { color: colours, size: 6 * size } }),
    trace("match", lines, { mode: "lines", hoverinfo: "skip", line: { color: ink, width: 1.5 } }),
    trace("centroid", centroids.filter((_, i) => taken.has(i)), outline("cross-thin", ink, 9, 1.5)),
    trace("expert mark", experts.filter((_, i) => matched[i] >= 0), outline("circle-open", ink, 14, 1.5)),
    trace("false cluster", centroids.filter((_, i) => !taken.has(i)), outline("x-thin", VERMILION, 11, 2)),
    trace("missed", experts.filter((_, i) => matched[i] < 0), outline("square-open", VERMILION, 14, 2)),
  ], {
    height: 400, margin: { l: 44, r: 8, t: 50, b: 26 }, showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", font: { size: 11 }, bgcolor: picture ? "#c5ccd4" : "#fff" },
    plot_bgcolor: picture ? "#39424e" : "#f8f9fb",
    xaxis: { showgrid: false, zeroline: false, ...(picture && { range: [0, picture.width] }) },
    yaxis: { showgrid: false, zeroline: false, scaleanchor: "x", ...(picture ? { range: [picture.height, 0] } : { autorange: "reversed" }) },
    images: picture ? [{
      source: picture.source, xref: "x", yref: "y", x: 0, y: 0, sizex: picture.width, sizey: picture.height, sizing: "stretch", layer: "below",
    }] : [],
  });
}

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.onclick = () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach(other => other.ariaSort = null);
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const text = row => row.cells[column].textContent;
    const order = (a, b) => parseFloat(a) - parseFloat(b) || a.localeCompare(b);
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => direction * order(text(a), text(b))));
  });
}

document.querySelectorAll("#frontier").forEach(makeSortable);
Promise.all([
  drawTradeOff(),
  ...data.heat_maps.map(drawHeatMap),
  data.offsets && drawOffsets(data.offsets),
  ...Object.entries(data.examples).flatMap(([kind, panels]) => panels.map((panel, i) => drawImage(`${kind}-${i}`, panel))),
]).then(() => document.body.dataset.drawn = "all");
