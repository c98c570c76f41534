// Shows the page that the address names.

import { api, here, link, reload, station } from "./api.js";
import { silence } from "./cards.js";
import { discardCharts } from "./charts.js";
import { empty, fill, h } from "./dom.js";
import { remember, setGroup, showBar } from "./labelbar.js";
import clusters from "./pages/clusters.js";
import evaluation from "./pages/evaluation.js";
import exports from "./pages/export.js";
import fleet from "./pages/fleet.js";
import labels from "./pages/labels.js";
import search from "./pages/search.js";

const PAGES = { fleet, clusters, labels, search, evaluation, export: exports };
const REFRESH_MS = 20000;
const main = document.querySelector("main");
const spaces = document.querySelector("#space");
let turn = 0;

async function content(page, values) {
  const overview = await api("overview");
  overview.labels.forEach(remember);
  station.space = overview.spaces.find(({ id }) => id === spaces.value) ?? overview.spaces[0];
  const option = ({ id, encoder }) =>
    h("option", { value: id, selected: id === station.space.id }, `${encoder} (${id.slice(0, 6)})`);
  fill(spaces, overview.spaces.map(option));
  spaces.hidden = overview.spaces.length < 2;
  if (station.space || page === "fleet") return PAGES[page](values, overview);
  return empty("No sound has arrived yet", "This page fills once a gateway has sent some audio.");
}

async function show() {
  const mine = ++turn;
  const { page: named, values } = here();
  const page = Object.hasOwn(PAGES, named) ? named : "fleet";
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${page}` ? "page" : null;
  }
  silence();
  setGroup(null);
  main.ariaBusy = "true";
  const shown = await content(page, values).catch((error) => h("p.notice.error", {}, error.message));
  if (mine !== turn) return;
  discardCharts(main);
  fill(main, h(".stack", {}, shown));
  main.ariaBusy = null;
  showBar();
  // Pages with nothing to lose keep themselves up to date.
  if (page === "fleet" || main.querySelector(".stack > .empty")) {
    setTimeout(() => mine === turn && show(), REFRESH_MS);
  }
}

spaces.onchange = () => {
  history.replaceState(null, "", link(here().page));
  reload();
};
addEventListener("hashchange", show);
show();
