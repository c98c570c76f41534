import { api } from "../api.js";
import { chart, colour } from "../charts.js";
import { dot, empty, h, note, panel } from "../dom.js";
import { isoTime, sentence, when } from "../words.js";

const WHY = {
  "follows aru": "Each recorder has its own hiss and surroundings, and the clusters are sorting by those more than by the calls. Do not read a cluster as a species.",
  "follows site": "The clusters are sorting by each site's background more than by the calls. Do not read a cluster as a species.",
  "follows hour": "This can be real, as in a dawn chorus, or only wind and insects that come at set hours.",
  "follows month": "This can be a real season, or only weather and a changing background.",
  collapsed: "The encoder gives almost the same vector for different sounds, so tidy clusters prove little. Check the microphone's level, or try another encoder.",
  "mostly noise": "Most events are too varied to group. More audio often helps, and search works all the same.",
  unusable: "The encoder gave no usable vector for these, as it may for pure silence or a damaged model.",
};
const ami = (key) => (run) => run.metrics.ami?.[key];
const CHARTS = [
  {
    title: "Clusters found",
    text: "It should level off once the common sounds have all been heard.",
    lines: { Clusters: (run) => run.clusters },
    counts: true,
  },
  {
    title: "Are the clusters distinct?",
    text: "A silhouette above 0.5 means well apart, and near 0 means overlapping. The cosine is how alike the members of a cluster are.",
    lines: {
      Silhouette: (run) => run.metrics.silhouette,
      "Cosine within clusters": (run) => run.metrics.intra_cosine,
      "Share in no cluster": (run) => run.metrics.noise_share,
    },
  },
  {
    title: "Do they only follow the recorder or the clock?",
    text: "Adjusted mutual information. Lower is better: 0 is no link, and from 0.5 the clusters largely follow it.",
    lines: { ARU: ami("aru"), Site: ami("site"), Hour: ami("hour"), Month: ami("month") },
  },
  {
    title: "Do they agree with what people heard?",
    text: "V-measure is 1 when clusters and labels match. The probe guesses labels that it has not seen, and should beat the baseline of always giving the commonest. Spread labels are left out.",
    lines: {
      "V-measure": (run) => run.metrics.v_measure,
      "Probe accuracy": (run) => run.metrics.probe?.accuracy,
      Baseline: (run) => run.metrics.probe?.majority_baseline,
      "Share of marked calls found": (run) => run.metrics.detection?.share_found,
    },
    without: "Play and label a few sounds of at least two kinds, and this appears at the next analysis.",
  },
];

function metricPanel({ title, text, lines, counts, without }, runs) {
  const x = runs.map((run) => isoTime(run.time));
  const traces = Object.entries(lines)
    .map(([name, read], n) => ({ name, x, y: runs.map(read), marker: { color: colour(n), size: 8 } }))
    .filter(({ y }) => y.some((value) => value != null))
    .map((trace) => ({ ...trace, mode: runs.length > 50 ? "lines" : "lines+markers" }));
  if (!traces.length) return panel(title, null, note(text), h("p", {}, without ?? "Not measured yet."));
  const lowest = Math.min(0, ...traces.flatMap(({ y }) => y.filter((value) => value != null)));
  const yaxis = counts ? { rangemode: "tozero" } : { range: [lowest - 0.05, 1.05], hoverformat: ".2f" };
  const xaxis = runs.length > 1 ? { nticks: 5 } : { tickvals: x, tickformat: "%e %b %H:%M" };
  const latest = ({ name, y, marker }) =>
    h("span", {}, dot(marker.color), `${name} `, h("b", {}, y[0]?.toFixed(counts ? 0 : 2) ?? "–"));
  return panel(title, null, note(text), chart(190, traces, { xaxis, yaxis, hovermode: "x" }),
    h(".key", {}, traces.map(latest)));
}

export default async function evaluation() {
  const { headline, runs } = await api("runs");
  if (!runs.length) return empty("Nothing to evaluate yet", "The first analysis has not finished.");
  const warning = ({ code, text }) =>
    h(".notice.warning", {}, h("b", {}, sentence(text)), h("p", {}, WHY[code]));
  const [{ warnings, time }] = runs;
  return [
    h("p.notice", {}, `${sentence(headline)} Analysed ${when(time)}.`, !warnings.length && " No warnings."),
    warnings.map(warning),
    h(".split", { style: { alignItems: "stretch" } }, CHARTS.map((each) => metricPanel(each, runs))),
  ];
}
