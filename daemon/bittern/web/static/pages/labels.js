import { api, link, reload } from "../api.js";
import { button, empty, h, note, panel, table } from "../dom.js";
import { number, when } from "../words.js";

export async function train(label) {
  const { id } = await api("detectors", {}, "POST", { label });
  location.hash = link("search", { detector: id });
}

export default async function labels() {
  const { labels: counts, labellings } = await api("labels");
  if (!labellings.length) {
    return empty("No labels yet", "Open a cluster, play a sound, type its name at the foot of the page and press Y.");
  }
  const labelRow = ([name, { heard, negative, spread }]) => [
    name || "(unnamed)", number(heard), number(negative), number(spread),
    name && [
      button("Train a detector", () => train(name)),
      " ",
      h("a.button", { href: link("export", { label: name }) }, "Export"),
    ],
  ];
  const undo = (id) => button("Undo", async () => {
    await api(`labellings/${id}`, {}, "DELETE");
    reload();
  });
  const historyRow = (one) => [
    when(one.made), number(one.labels), one.heard ? "heard" : "spread", one.source,
    one.undone ? "undone" : undo(one.id),
  ];
  return [
    panel("Labels", null,
      note("Heard means that a person played the sound. Spread means that it took its label without being played. Evaluation and detectors use only what was heard."),
      table(["Label", "Heard", "Heard not to be", "Spread", ""], Object.entries(counts).map(labelRow))),
    panel("Latest labelling", null,
      table(["When", "Sounds", "How", "From", ""], labellings.map(historyRow))),
  ];
}
