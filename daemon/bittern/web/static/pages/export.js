import { api, filterFields, filters, menu, url } from "../api.js";
import { button, field, h, note, panel, table, toast } from "../dom.js";

const FORMATS = [
  ["nights", "Nights", "Events and analysed hours for each site and night", "Spreadsheets, R"],
  ["events", "Events", "Each event's time, ARU, cluster and labels", "Spreadsheets, R"],
  ["raven", "Raven", "A selection table for each recording", "Raven, crowsetta"],
  ["parquet", "Parquet", "Each window's vector, by ARU and date", "DuckDB, Spark, pandas"],
  ["npz", "NumPy", "Each window's vector, in one file", "Python"],
  ["csv", "CSV", "Each window's vector, as text; large", "Anything"],
  ["hoplite", "Hoplite", "A database of vectors and labels", "perch-hoplite"],
];

export default async function exports(values, overview) {
  const { clusters } = await api("clusters");
  const choices = (names) => [["", "All"], ...names.map((name) => [`${name}`, `${name}`])];
  const asked = { ...filters(), cluster: values.cluster, label: values.label };
  const download = (name) => async () => {
    await api(`exports/${name}/check`, asked);
    h("a", { href: url(`exports/${name}`, asked), download: "" }).click();
    toast("The export is being written, and will download when it is ready.");
  };
  const row = ([name, ...cells]) => [...cells, button("Download", download(name), ".primary")];
  return panel("Export", null,
    h(".fields", {}, filterFields(),
      field("Cluster", menu("cluster", "Cluster", choices(clusters.map(({ id }) => id)))),
      field("Label", menu("label", "Label", choices(overview.labels)))),
    table(["Format", "Holds", "Opens in", ""], FORMATS.map(row)),
    note("Each export records the model's hash, its variants, the settings and the versions, for you to cite."));
}
