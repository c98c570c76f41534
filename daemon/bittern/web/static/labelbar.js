// Labelling by keyboard or by the bar at the foot of the page.

import { api } from "./api.js";
import { allCards, currentCard } from "./cards.js";
import { attempt, h, toast } from "./dom.js";
import { counted } from "./words.js";

const input = document.querySelector("#label");
const known = document.querySelector("#known-labels");
const done = []; // this visit's labellings, the latest last
let group = null;

/** What "label all" means on this page: `{cluster}` or `{events}`. */
export const setGroup = (target) => (group = target);
export const suggest = (label) => (input.value = label);

export function remember(label) {
  const listed = [...known.children].some((option) => option.value === label);
  if (!listed) known.append(h("option", { value: label }));
}

export function showBar() {
  const [first] = allCards();
  document.querySelector("#labelbar").hidden = !first;
  if (!currentCard()) first?.select();
}

async function apply(target, cards, present, heard) {
  const label = input.value.trim();
  if (!label) {
    input.focus();
    throw new Error("Type a label first.");
  }
  const made = await api("labellings", {}, "POST", { label, present, heard, ...target });
  const kind = heard ? "heard" : "spread";
  done.push({ ...made, kind, before: cards.map((card) => [card, card.sound[kind]]) });
  for (const card of cards) {
    card.sound[kind] = { ...card.sound[kind], [made.label]: present };
    card.showLabels();
  }
  remember(made.label);
  return made;
}

async function labelCurrent(present) {
  const card = currentCard();
  if (!card) return;
  const { label, heard } = await apply({ spans: [card.span] }, [card], present, card.played);
  const name = `${present ? "" : "not "}“${label}”`;
  toast(heard ? `Heard as ${name}.` : `Marked ${name}. Play it first for it to count as heard.`);
  if (currentCard() === card) move(1);
}

export async function labelGroup() {
  if (!group) throw new Error("Open a cluster, or select events on the map, first.");
  const within = ({ sound }) =>
    group.events ? group.events.includes(sound.event) : sound.cluster === group.cluster;
  const made = await apply(group, allCards().filter(within), true, false);
  toast(`Spread “${made.label}” to ${counted(made.labels, "event")}.`);
}

async function undo() {
  const last = done.pop();
  if (!last) throw new Error("Nothing to undo here. The Labels page lists earlier labelling.");
  await api(`labellings/${last.id}`, {}, "DELETE");
  for (const [card, labels] of last.before) {
    card.sound[last.kind] = labels;
    card.showLabels();
  }
  toast(`Took “${last.label}” back from ${counted(last.labels, "sound")}.`);
}

function move(step) {
  const cards = allCards();
  (cards[cards.indexOf(currentCard()) + step] ?? currentCard())?.element.focus();
}

// One at a time, so that a quick typist's keys each act on the card that they were meant for.
let queue = Promise.resolve();
const inTurn = (action) => () => (queue = queue.then(attempt(action)));
const KEYS = {
  arrowright: () => move(1),
  arrowleft: () => move(-1),
  " ": () => currentCard()?.toggle(),
  y: () => labelCurrent(true),
  n: () => labelCurrent(false),
  a: labelGroup,
  u: undo,
  l: () => input.select(),
  m: () => (location.hash = currentCard().more),
};

document.addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (event.target === input && ["enter", "escape"].includes(key)) return move(0);
  const taken = event.target.matches(key === " " ? "input, select, button" : "input, select");
  if (taken || event.ctrlKey || event.metaKey || event.altKey || !currentCard()) return;
  if (Object.hasOwn(KEYS, key)) {
    event.preventDefault();
    if (key === "l") input.focus();
    (key === "l" ? KEYS.l : inTurn(KEYS[key]))();
  }
});
for (const [id, key] of [["#yes", "y"], ["#no", "n"], ["#undo", "u"]]) {
  document.querySelector(id).onclick = inTurn(KEYS[key]);
}
