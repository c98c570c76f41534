import { api, go, station } from "../api.js";
import { chart, plain } from "../charts.js";
import { button, dot, empty, h, note, panel, table } from "../dom.js";
import { duration, isoTime, number, when } from "../words.js";

const HOUR = 3600;
const SHADES = [
  ["Sounds heard", "#2f7d5b"],
  ["Listened, and all was quiet", "#b5dcc6"],
  ["Scheduled off", "#aeb9d6"],
  ["Not yet received", "#f0cf7a"],
  ["Source down, or audio lost", "#cf4a52"],
  ["Deleted with age", "#cfc6b8"],
  ["No audio", "#eceef0"],
];
const [SOUNDS, QUIET, SCHEDULED, AWAITED, DOWN, EXPIRED, NOTHING] = SHADES.keys();
const SHADE_OF = {
  analysed: QUIET, quiet: QUIET, schedule: SCHEDULED, "not yet received": AWAITED,
  "source down": DOWN, overload: DOWN, disk: DOWN, expired: EXPIRED,
};

/** By what took most of the hour; but any listening outweighs being off, as in a duty cycle. */
function shade({ seconds, active_windows }) {
  const totals = SHADES.map(() => 0);
  for (const [state, length] of Object.entries(seconds)) totals[SHADE_OF[state] ?? NOTHING] += length;
  const busiest = [QUIET, AWAITED, DOWN, EXPIRED].sort((a, b) => totals[b] - totals[a])[0];
  if (!totals[busiest]) return totals[SCHEDULED] ? SCHEDULED : NOTHING;
  return busiest === QUIET && active_windows ? SOUNDS : busiest;
}

function coverageChart({ since, until, hours }, names) {
  const arus = [...new Set([...hours.map((hour) => hour.aru), ...names])].sort();
  const x = Array.from({ length: (until - since) / HOUR }, (_, n) => isoTime(since + (n + 0.5) * HOUR));
  const z = arus.map(() => x.map(() => NOTHING));
  const text = arus.map(() => x.map(() => "no audio"));
  for (const hour of hours) {
    const [row, column] = [arus.indexOf(hour.aru), (hour.hour - since) / HOUR];
    const parts = Object.entries(hour.seconds).map(([state, s]) => `${state}: ${duration(s)}`);
    z[row][column] = shade(hour);
    text[row][column] = [...parts, `windows with sound: ${hour.active_windows}`].join("<br>");
  }
  const step = ([, colour], n) => [[n / SHADES.length, colour], [(n + 1) / SHADES.length, colour]];
  const trace = {
    type: "heatmap", x, z, text, zmin: -0.5, zmax: SHADES.length - 0.5, showscale: false,
    colorscale: SHADES.flatMap(step), xgap: x.length * 6 < innerWidth ? 1 : 0, ygap: 3,
    hovertemplate: "%{x|%e %b, %H}:00 UTC<br>%{text}<extra></extra>",
  };
  const short = (name) => plain(name.length > 22 ? `…${name.slice(-21)}` : name);
  const yaxis = { autorange: "reversed", tickvals: [...arus.keys()], ticktext: arus.map(short) };
  const bare = { showgrid: false, ticks: "" };
  return chart(60 + 26 * arus.length, [trace], { xaxis: bare, yaxis: { ...yaxis, ...bare } });
}

function coveragePanel(coverage, arus, values) {
  if (!coverage?.until) return null;
  const earlier = button("← Earlier", () => go({ until: isoTime(coverage.earlier) }));
  const latest = button("Latest", () => go({ until: null }));
  const present = new Set(coverage.hours.map((hour) => hour.aru.replace(/:\d+$/, "")));
  return panel("Hour by hour (UTC)", [coverage.earlier !== null && earlier, values.until && latest],
    coverageChart(coverage, arus.map(({ aru }) => aru).filter((aru) => !present.has(aru))),
    h(".key", {}, SHADES.map(([name, colour]) => h("span", {}, dot(colour), name))));
}

function gatewayRow({ name, last_contact, health }, now) {
  const contact = `${duration(now - last_contact)} ago`;
  if (!health) return [name, contact, null, null, null, null];
  const files = health.files_waiting ? `, ${number(health.files_waiting)} files` : "";
  const unused = health.sources.length ? "" : " (files have their own)";
  const source = ({ name, state, level_db }) =>
    h("div", {}, `${name}: ${state}${level_db == null ? "" : `, ${level_db.toFixed(0)} dBFS`}`);
  return [
    name, contact, `${number(health.backlog_windows)} windows${files}`,
    `${(health.free_bytes / 1e9).toFixed(1)} GB free`,
    health.clock_synchronised ? "synchronised" : `not synchronised${unused}`,
    health.sources.length ? health.sources.map(source) : "none",
  ];
}

const TIME_SOURCES = {
  header: "from the file's header", name: "from the file's name", clock: "the gateway's clock",
  "assumed zone": "zone assumed",
};
const aruRow = (aru) => [
  aru.aru, aru.site || null, aru.gateway, aru.live && !aru.last ? "live" : when(aru.last),
  aru.level_db == null ? null : `${aru.level_db.toFixed(0)} dBFS`,
  TIME_SOURCES[aru.time_source] ?? aru.time_source, number(aru.windows),
];

export default async function fleet(values) {
  const [status, coverage] = await Promise.all([
    api("fleet"),
    station.space && api("coverage", { until: values.until }),
  ]);
  const problems = status.problems.map(({ kind, text }) =>
    h(`p.notice.${kind === "other" ? "warning" : "error"}`, {}, text));
  if (!status.gateways.length && !status.arus.length) {
    const advice = "Point a gateway at this base, and it will appear here within a minute.";
    return [problems, empty("No gateway has been in touch yet", advice)];
  }
  return [
    h("div", {}, problems.length ? problems : h("p.notice", {}, "Nothing needs your attention.")),
    coveragePanel(coverage, status.arus, values),
    status.gateways.length > 0 && panel("Gateways", null, table(
      ["Gateway", "Last contact", "Backlog", "Disk", "Clock", "Live sources"],
      status.gateways.map((gateway) => gatewayRow(gateway, status.now)))),
    panel("ARUs", null, status.arus.length
      ? table(["ARU", "Site", "Gateway", "Latest audio", "Level", "Time", "Windows"],
        status.arus.map(aruRow))
      : note("No audio has arrived yet.")),
  ];
}
