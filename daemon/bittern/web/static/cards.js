// A sound as a card: its spectrogram, a play button, where it is from and its labels.

import { api, filters, link } from "./api.js";
import { attempt, fill, h } from "./dom.js";
import { counted, when } from "./words.js";

const STATES = {
  unasked: "Press play to fetch it",
  pending: "Waiting for the gateway…",
  expired: "Expired: this audio is no longer where it was embedded",
  withheld: "This gateway withholds its audio",
};
const TICKS = [["250 Hz", "25%"], ["1 kHz", "50%"], ["4 kHz", "75%"]];
const SLOWEST_POLL_MS = 10000;
const player = document.body.appendChild(new Audio());
const cardOf = new WeakMap();
let wanted = null; // the card that is playing, or will once its audio comes

export const allCards = () => [...document.querySelectorAll(".card")].map((e) => cardOf.get(e));
export const currentCard = () => cardOf.get(document.querySelector(".card.current"));

export function silence() {
  player.pause();
  wanted?.element.classList.remove("playing");
  wanted = null;
}
player.onended = silence;
player.onplaying = () => wanted && (wanted.played = true);

class Card {
  played = false;

  constructor(sound, eager) {
    this.sound = sound;
    this.view = h("div", { style: { height: "100%" } });
    this.tags = h("span");
    const play = h("button.play", { "aria-label": "Play", onclick: attempt(() => this.toggle()) });
    const like = sound.event ? { event: sound.event } : { window: sound.window };
    this.more = link("search", { ...like, ...filters() });
    const figure = sound.score?.toFixed(2) ?? (sound.alike > 1 && counted(sound.alike, "time"));
    const about = h(".about", { title: `${sound.path} at ${sound.offset.toFixed(1)} s` },
      h("div", {}, h("b", {}, sound.aru), figure && h("span.faint", {}, figure)),
      h(".faint", {}, when(sound.time, sound.zone)),
      h("div", {}, h("a", { href: this.more }, "More like this"),
        h("span.faint", {}, `${sound.seconds.toFixed(1)} s`)),
      this.tags);
    this.element = h("article.card", { tabIndex: 0 }, h(".picture", {}, this.view, play), about);
    this.element.addEventListener("focusin", () => this.select());
    cardOf.set(this.element, this);
    this.showLabels();
    this.show({ state: "unasked" });
    if (sound.clip) attempt(async () => this.show(await api(`clips/${sound.clip}`)))();
    else if (eager) attempt(() => this.request())();
  }

  get span() {
    const { recording, offset, seconds, channel } = this.sound;
    return { recording, offset, seconds, channel };
  }

  select() {
    currentCard()?.element.classList.remove("current");
    this.element.classList.add("current");
  }

  async request() {
    this.show(await api("clips", {}, "POST", this.span));
  }

  async toggle() {
    const stopping = wanted === this;
    silence();
    if (stopping) return;
    wanted = this;
    if (this.clip.state === "ready") this.play();
    else await this.request();
  }

  play() {
    this.element.classList.add("playing");
    player.src = `api/v1/clips/${this.clip.id}/audio.ogg`;
    attempt(() => player.play().catch((error) => {
      if (error.name !== "AbortError") throw error; // another card took over
    }))();
  }

  show(clip, pause = 400) {
    this.clip = clip;
    clearTimeout(this.timer);
    if (clip.state === "ready") {
      const ticks = TICKS.map(([text, bottom]) => h("span.tick", { style: { bottom } }, text));
      const src = `api/v1/clips/${clip.id}/spectrogram.png`;
      fill(this.view, h("img", { src, alt: "Spectrogram" }), ticks);
      if (wanted === this) this.play();
      return;
    }
    fill(this.view, h(".state", {}, STATES[clip.state]));
    if (clip.state !== "pending") {
      if (wanted === this) wanted = null;
      return;
    }
    this.timer = setTimeout(async () => {
      if (!this.element.isConnected) return;
      const now = await api(`clips/${clip.id}`).catch(() => clip);
      this.show(now, Math.min(1.3 * pause, SLOWEST_POLL_MS));
    }, pause);
  }

  showLabels() {
    const { heard, spread } = this.sound;
    const tag = (kind, title) => ([name, present]) =>
      h(`span.tag.${kind}${present ? "" : ".absent"}`, { title }, present ? name : `not ${name}`);
    const unjudged = Object.entries(spread).filter(([name]) => !Object.hasOwn(heard, name));
    fill(this.tags,
      Object.entries(heard).map(tag("heard", "Heard by a person")),
      unjudged.map(tag("spread", "Spread without listening")));
  }
}

/** With `eager`, their audio is asked for at once: backwards, as the newest request is served first. */
export const cardElements = (sounds, eager) =>
  sounds.toReversed().map((sound) => new Card(sound, eager).element).reverse();
export const cards = (sounds, eager) => h(".cards", {}, cardElements(sounds, eager));
