import { api, filterFields, filters, link, menu, reload } from "../api.js";
import { cards } from "../cards.js";
import { attempt, button, field, h, note, panel, table } from "../dom.js";
import { suggest } from "../labelbar.js";
import { counted, number, percent } from "../words.js";
import { train } from "./labels.js";

const MAX_UPLOAD_BYTES = 20e6;
const COUNTS = [["12", "12"], ["24", "24"], ["48", "48"]];
const ORDERS = [["best", "Surest first"], ["latest", "Newest first"], ["doubtful", "Most doubtful first"]];
let upload = null;

const found = (sounds) => (sounds.length ? cards(sounds, true) : note("Nothing matches."));

async function results(values) {
  const asked = { ...filters(), count: values.count };
  if (values.detector) {
    const one = await api(`detectors/${Number(values.detector)}`, { ...asked, order: values.order });
    suggest(one.label);
    const busy = one.progress < 0.999 || (!one.sounds.length && one.progress < 1);
    return panel(`Detections of ${one.label}`, menu("order", "Order", ORDERS),
      busy && h("p.notice", {}, `It has scored ${percent(one.progress)} of the audio. `, button("Refresh", reload)),
      note("Play these, confirm or deny them, and train again to improve it."),
      (!busy || one.sounds.length > 0) && found(one.sounds));
  }
  if (values.upload && upload) {
    const { sounds } = await api("search", asked, "POST", upload);
    return panel(`Most like ${upload.name}`, null, found(sounds));
  }
  if (!values.event && !values.window) return null;
  const { query, sounds } = await api("search", { ...asked, event: values.event, window: values.window });
  return panel("Most like the first sound", null,
    note("The figure is the cosine: 1.00 is the same sound."), found([{ ...query, score: null }, ...sounds]));
}

function detectorRow(one) {
  const held = one.held_out;
  const remove = async () => {
    await api(`detectors/${one.id}`, {}, "DELETE");
    history.replaceState(null, "", link("search"));
    reload();
  };
  return [
    h("a", { href: link("search", { ...filters(), detector: one.id }) }, one.label),
    `${one.positives} yes, ${one.negatives} no, ${counted(one.nights, "night")}`,
    held ? percent(held.precision) : "needs more nights",
    held ? `${percent(held.recall)} of ${held.positives}` : "needs more nights",
    number(one.detections),
    [button("Train again", () => train(one.label)), " ", button("Remove", remove)],
  ];
}

export default async function search(values) {
  const [shown, { detectors }] = await Promise.all([
    results(values).catch((error) => h("p.notice.error", {}, error.message)),
    api("detectors"),
  ]);
  const onchange = attempt(({ target: { files: [file] } }) => {
    if (!file) return;
    if (file.size > MAX_UPLOAD_BYTES) throw new Error("A clip can be at most 20 MB.");
    upload = file;
    location.hash = link("search", { ...filters(), upload: Date.now() });
  });
  const file = h("input", { type: "file", accept: "audio/*,.wav,.flac", onchange });
  return [
    panel("Search", null,
      note("Choose a clip of your own, or press “More like this” on any sound."),
      h(".fields", {}, field("A clip (its first 30 s; up to 20 MB)", file), filterFields(),
        field("Results", menu("count", "Results", COUNTS)))),
    shown,
    panel("Detectors", null, detectors.length
      ? [table(["Label", "Trained on", "Precision", "Recall", "Windows found", ""], detectors.map(detectorRow)),
        note("Precision and recall are on sounds that people heard, each judged by a detector that never saw its night. Precision in the field is lower if the sound is rarer there than among your labels.")]
      : note("A detector scores all audio, old and arriving, for one label. Play and label at least two sounds that are it and two that are not, then train it on the ", h("a", { href: "#labels" }, "Labels"), " page.")),
  ];
}
