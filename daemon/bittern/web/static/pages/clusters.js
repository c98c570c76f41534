import { api, here, link, menu } from "../api.js";
import { cardElements, cards, silence } from "../cards.js";
import { chart, discardCharts } from "../charts.js";
import { attempt, button, dot, empty, fill, h, note, panel } from "../dom.js";
import { labelGroup, setGroup, showBar } from "../labelbar.js";
import { counted, number, percent, sentence } from "../words.js";
import { clusterColour, eventMap } from "./map.js";

const COLOURINGS = [
  ["cluster", "Colour by cluster"], ["aru", "Colour by ARU"],
  ["hour", "Colour by hour"], ["label", "Colour by label"],
];
const SHOWN = 6;
const DAY_MS = 86400000;

function activityChart(activity) {
  const days = activity.map(([day]) => Date.parse(day));
  const z = Array.from({ length: 24 }, () => []);
  const x = [];
  // Empty days are shown, unless a wrong clock has made the span absurd.
  const span = (days.at(-1) - days[0]) / DAY_MS + 1;
  const shown = span > 800 ? new Set(days) : Array.from({ length: span }, (_, n) => days[0] + n * DAY_MS);
  for (const day of shown) {
    x.push(new Date(day).toISOString().slice(0, 10));
    z.forEach((row) => row.push(0));
  }
  for (const [day, hour, count] of activity) z[hour][x.indexOf(day)] = count;
  const trace = {
    type: "heatmap", z, y: x, transpose: true, zmin: 0, showscale: false, xgap: 1,
    ygap: x.length < 40 ? 1 : 0, colorscale: [[0, "#eceef0"], [0.001, "#cfe8da"], [1, "#1d5c41"]],
    hovertemplate: "%{y}, %{x}:00<br>events: %{z}<extra></extra>",
  };
  const xaxis = { dtick: 6, tickangle: 0, ticksuffix: ":00", showgrid: false, ticks: "" };
  const yaxis = { type: "category", autorange: "reversed", nticks: 8, showgrid: false, ticks: "" };
  return chart(Math.min(260, 44 + 22 * x.length), [trace], { xaxis, yaxis });
}

async function clusterPanel(id, clicked = []) {
  const [cluster, first] = await Promise.all([
    api(`clusters/${id}`),
    clicked.length ? api("events", { id: clicked }) : { sounds: [] },
  ]);
  const seen = new Set();
  const unseen = (sounds) => sounds.filter(({ event }) => !seen.has(event) && seen.add(event));
  const grid = cards(unseen([...first.sounds, ...cluster.exemplars].slice(0, SHOWN)), true);
  let after = 0;
  const more = button("Show more", async () => {
    const { sounds } = await api("events", { cluster: id, after, limit: SHOWN });
    after = sounds.at(-1)?.event;
    more.hidden = sounds.length < SHOWN;
    grid.append(...cardElements(unseen(sounds), true));
  });
  const share = ([aru, count]) => h(".share", {}, h("span", { title: aru }, aru),
    h("i", { style: { width: percent(count / cluster.arus[0][1]) } }),
    percent(count / cluster.counted));
  const tools = [
    button("Label all", labelGroup),
    " ",
    h("a.button", { href: link("export", { cluster: id }) }, "Export"),
  ];
  setGroup({ cluster: id });
  return panel([dot(clusterColour(id)), `Cluster ${id} · ${counted(cluster.events, "event")}`],
    h("span", {}, tools),
    grid, more,
    h("h3", {}, `Day by hour (${cluster.zones.join(", ")})`),
    cluster.activity.length ? activityChart(cluster.activity) : note("Its times are not known."),
    h("h3", {}, "Recorded by"), cluster.arus.map(share),
    cluster.counted < cluster.events && note(`From a sample of ${number(cluster.counted)} events.`));
}

async function selectionPanel(events) {
  const step = Math.ceil(events.length / (2 * SHOWN));
  const { sounds } = await api("events", { id: events.filter((_, n) => n % step === 0) });
  setGroup({ events });
  return panel(`${counted(events.length, "event")} selected`, button("Label all", labelGroup),
    cards(sounds, true), events.length > sounds.length && note(`${sounds.length} of them are shown.`));
}

export default async function clusters(values) {
  const by = values.colour ?? "cluster";
  const [{ headline, clusters: found }, points, fresh] = await Promise.all([
    api("clusters"), api("map", { colour: by }), api("new-sounds", { limit: 12 }),
  ]);
  if (!points.event.length) {
    const reason = headline ? sentence(headline) : "The first analysis has not finished.";
    return empty("No clusters yet", reason);
  }
  const detail = h("div", { id: "detail" });
  const chips = found.map(({ id, events, labels }) => {
    const onclick = (event) => {
      event.preventDefault();
      pick([], id);
    };
    return h("a", { href: link("clusters", { cluster: id }), onclick }, dot(clusterColour(id)),
      h("b", {}, id), labels.length ? ` ${labels.join(", ")}` : "", h("span.faint", {}, ` · ${number(events)}`));
  });

  async function open(events, id) {
    const shown = await (id > 0 ? clusterPanel(id, events) : selectionPanel(events));
    silence();
    discardCharts(detail);
    fill(detail, shown);
    chips.forEach((chip, n) => (chip.ariaCurrent = found[n].id === id ? "true" : null));
  }
  const pick = attempt(async (events, id) => {
    await open(events, id);
    history.replaceState(null, "", link("clusters", { ...here().values, cluster: id > 0 ? id : null }));
    showBar();
    detail.querySelector(".card")?.focus();
  });

  const opened = found.find(({ id }) => id === Number(values.cluster));
  if (opened) await open([], opened.id);
  else fill(detail, empty("Open a cluster", "Choose one under the map or click a dot, to hear it and label it. The lasso selects any events."));
  return [
    h(".split", {},
      panel("Map of sounds", menu("colour", "Colour", COLOURINGS),
        eventMap(points, found, by, pick), h(".chips", {}, chips),
        note(`${sentence(headline)} Each dot is an event, and near dots sound alike.`)),
      detail),
    panel("New sounds", null, fresh.sounds.length
      ? [note("Unlike anything heard before, the latest first."), cards(fresh.sounds, false)]
      : note("Nothing unlike the known sounds has arrived.")),
  ];
}
