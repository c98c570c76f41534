// The map of events.

import { GREY, chart, colour, plain } from "../charts.js";
import { dot, h } from "../dom.js";

const DAY = [[0, "#1b2a5c"], [0.25, "#e8862e"], [0.5, "#e9cf4b"], [0.75, "#b5478f"], [1, "#1b2a5c"]];
const MOST_NAMED = 40;
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

export const clusterColour = (id) => (id > 0 ? colour(id - 1) : GREY);

function colouring(values, by) {
  if (by === "cluster") return { marker: { color: values.map(clusterColour) } };
  if (by === "hour") {
    const colorbar = { thickness: 10, outlinewidth: 0, dtick: 6, title: { text: "Hour" } };
    return { marker: { color: values, colorscale: DAY, cmin: 0, cmax: 24, colorbar } };
  }
  const names = [...new Set(values)].filter((name) => name != null).sort();
  const of = (name) => (name == null ? GREY : colour(names.indexOf(name)));
  const listed = values.includes(null) ? [...names, null] : names;
  const key = listed.map((name) => h("span", {}, dot(of(name)), name ?? "no label"));
  return { marker: { color: values.map(of) }, key: h(".key", {}, key) };
}

function clusterNames(points, clusters) {
  return clusters.slice(0, MOST_NAMED).flatMap(({ id }) => {
    const [x, y] = [points.x, points.y].map((all) => all.filter((_, n) => points.cluster[n] === id));
    const place = { x: median(x), y: median(y), showarrow: false, yshift: 20, borderpad: 1 };
    return x.length ? [{ ...place, text: `<b>${id}</b>`, bgcolor: "#ffffffcc" }] : [];
  });
}

/** `pick` is given the events that were clicked or drawn round, and a click's cluster. */
export function eventMap(points, clusters, by, pick) {
  const { marker, key } = colouring(points.colour, by);
  const text = points.cluster.map((id, n) => {
    const more = by === "cluster" || points.colour[n] == null ? "" : `<br>${plain(points.colour[n])}`;
    return `${id > 0 ? `Cluster ${id}` : "In no cluster"}${more}`;
  });
  const size = Math.max(4, Math.min(10, 160 / Math.sqrt(text.length)));
  const trace = {
    type: "scatter", mode: "markers", x: points.x, y: points.y, text, hoverinfo: "text",
    marker: { size, opacity: 0.8, ...marker },
  };
  const layout = {
    xaxis: { visible: false }, yaxis: { visible: false }, dragmode: "pan", hovermode: "closest",
    plot_bgcolor: "#f6f7f9", margin: { l: 0, r: 0, t: 38, b: 0 },
    annotations: clusterNames(points, clusters),
  };
  const tools = [["pan2d", "lasso2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]];
  const config = { scrollZoom: true, displayModeBar: true, modeBarButtons: tools };
  const events = (chosen) => chosen.points.map(({ pointIndex }) => points.event[pointIndex]);
  const listeners = {
    plotly_click: (chosen) => pick(events(chosen), points.cluster[chosen.points[0].pointIndex]),
    plotly_selected: (chosen) => chosen?.points.length && pick(events(chosen)),
  };
  return [chart(Math.min(440, innerWidth - 60), [trace], layout, config, listeners), key];
}
