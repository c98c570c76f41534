// Plotly, loaded when a page first needs it.

import { h } from "./dom.js";

const COLOURS = [
  "#3b6fb6", "#e8862e", "#3d9a63", "#cf4a52", "#8a63b8", "#2aa5b3",
  "#c9a227", "#d871ab", "#8c6244", "#7fae3a", "#274472", "#8f2d56",
];
export const GREY = "#c4cad1";
export const colour = (index) => COLOURS[index % COLOURS.length];

/** Plotly reads tags and templates in text, so users' names go through this. */
export const plain = (text) => String(text).replace(/[&<>%]/g, (c) => `&#${c.charCodeAt(0)};`);

let library;
const plotly = () =>
  (library ??= new Promise((onload, onerror) => {
    document.head.append(h("script", { src: "plotly.js", onload, onerror }));
  }));

export function chart(height, traces, layout = {}, config = {}, listeners = {}) {
  const element = h(".chart", { style: { height: `${height}px` } });
  const whole = {
    font: { family: "system-ui, sans-serif", size: 12, color: "#22272e" },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    showlegend: false,
    dragmode: false,
    ...layout,
    xaxis: { automargin: true, zeroline: false, ...layout.xaxis },
    yaxis: { automargin: true, zeroline: false, ...layout.yaxis },
  };
  const options = { responsive: true, displaylogo: false, displayModeBar: false, ...config };
  // It is drawn once it is on the page and has a width.
  const watcher = new ResizeObserver(async () => {
    if (!element.clientWidth) return;
    watcher.disconnect();
    await plotly();
    if (!element.isConnected) return;
    await Plotly.newPlot(element, traces, whole, options);
    for (const [name, listener] of Object.entries(listeners)) element.on(name, listener);
  });
  watcher.observe(element);
  return element;
}

export function discardCharts(within) {
  for (const element of within.querySelectorAll(".js-plotly-plot")) Plotly.purge(element);
}
