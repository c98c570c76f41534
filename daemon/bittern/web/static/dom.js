// Building the page. Text is only ever added as text nodes, so no name can become markup.

export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key === "style") Object.assign(element.style, value);
    else if (!key.includes("-")) element[key] = value;
    else if (value != null) element.setAttribute(key, value);
  }
  fill(element, children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

export const panel = (title, tools, ...body) =>
  h("section", {}, h(".bar", {}, h("h2", {}, title), tools), body);
export const note = (...text) => h("p.faint", {}, text);
export const empty = (title, text) => h("section.empty", {}, h("h2", {}, title), h("p", {}, text));
export const dot = (colour) => h("i.dot", { style: { background: colour } });
export const field = (name, control) => h("label", {}, name, control);
export const button = (text, action, kind = "") =>
  h(`button${kind}`, { type: "button", onclick: attempt(action) }, text);

export function select(options, chosen, properties = {}) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", properties, options.map(option));
}

export function table(names, rows) {
  const cells = (row) => row.map((cell, n) => h("td", { "data-name": names[n] }, cell ?? "–"));
  const head = h("thead", {}, h("tr", {}, names.map((name) => h("th", {}, name))));
  const body = h("tbody", {}, rows.map((row) => h("tr", {}, cells(row))));
  return h(".scroll", {}, h("table", {}, head, body));
}

let toastTimer;
export function toast(text, kind = "") {
  const element = Object.assign(document.querySelector("#toast"), { className: kind });
  fill(element, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), kind ? 9000 : 4500);
}

/** The action, with its failure shown to the user. */
export function attempt(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      toast(error.message, "error");
    }
  };
}
