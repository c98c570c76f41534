// The JSON API, and the address bar as the page's state.

import { field, h, select } from "./dom.js";
import { sentence } from "./words.js";

export const station = { space: null };

function query(values) {
  const pairs = Object.entries(values).flatMap(([key, all]) => [all].flat().map((v) => [key, v]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

export const url = (path, values = {}) =>
  `api/v1/${path}?${query({ space: station.space?.id, ...values })}`;

export async function api(path, values = {}, method = "GET", body = undefined) {
  const raw = body === undefined || body instanceof Blob;
  const headers = raw ? {} : { "Content-Type": "application/json" };
  const sent = { method, headers, body: raw ? body : JSON.stringify(body) };
  const response = await fetch(url(path, values), sent).catch(() => {
    throw new Error("The base cannot be reached.");
  });
  if (response.ok) return response.json();
  const reason = await response.json().catch(() => ({ error: response.statusText || "it failed" }));
  throw new Error(sentence(reason.error));
}

export const link = (page, values = {}) => `#${page}?${query(values)}`.replace(/\?$/, "");

export function here() {
  const [page, values] = location.hash.slice(1).split("?");
  return { page, values: Object.fromEntries(new URLSearchParams(values)) };
}

export function go(changes) {
  const { page, values } = here();
  location.hash = link(page || "fleet", { ...values, ...changes });
}

export const reload = () => dispatchEvent(new Event("hashchange"));

/** A menu whose choice is kept in the address. */
export function menu(key, name, options) {
  const onchange = (event) => go({ [key]: event.target.value });
  return select(options, here().values[key], { onchange, "aria-label": name });
}

export function filterFields() {
  const arus = [["", "All"], ...station.space.arus.map((name) => [name, name])];
  const date = (key) =>
    h("input", {
      type: "date",
      value: here().values[key] ?? "",
      // A year is a valid date after each digit typed.
      onchange: ({ target }) => target.value.startsWith("0") || go({ [key]: target.value }),
    });
  return [
    field("ARU or site", menu("aru", "ARU or site", arus)),
    field("From (UTC)", date("since")),
    field("To (UTC)", date("until")),
  ];
}

export function filters() {
  const { aru, since, until } = here().values;
  return { aru, since, until };
}
