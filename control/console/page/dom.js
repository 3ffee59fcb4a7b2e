// Builds the page. Strings only ever become text nodes or attribute values, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType === Node.ELEMENT_NODE && old.cloneNode().isEqualNode(fresh.cloneNode())) {
    update(old, ...fresh.childNodes);
  } else {
    old.replaceWith(fresh);
  }
}

/** Replaces only the children that differ, so that focus, selection and scrolling survive. */
export function update(parent, ...children) {
  const old = [...parent.childNodes];
  const fresh = children
    .flat()
    .filter(Boolean)
    .map((child) => (child instanceof Node ? child : new Text(child)));
  fresh.forEach((child, i) => (i < old.length ? morph(old[i], child) : parent.append(child)));
  old.slice(fresh.length).forEach((child) => child.remove());
}

/** Shows `text` in the element, or hides the element if there is none. */
export function announce(element, text) {
  element.hidden = !text;
  update(element, text);
}

export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value !== "" && value != null);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export function link(view, values, ...children) {
  return html("a", { href: `#${view}${query(values)}` }, children);
}

export function empty(headline, advice) {
  return html("div", { class: "empty" }, html("strong", {}, headline), html("span", {}, advice));
}

export function card(title, aside, ...children) {
  const head = html("div", { class: "head" }, html("h2", {}, title), aside);
  return html("section", { class: "card" }, head, children);
}

/** `figure` is a number and its unit, as format.js gives them. */
export function tile(label, figure, note) {
  const [, value, unit] = figure.match(/^([^ /]*) ?(.*)$/);
  return html(
    "div",
    { class: "tile" },
    html("span", { class: "label" }, label),
    html("span", { class: "figure" }, value, html("small", {}, unit)),
    html("span", { class: "muted" }, note),
  );
}

/** A column has `title`, `cell(row)`, and perhaps `kind` (a class), `hint` and `sorted`. */
export function table(columns, rows) {
  const heads = columns.map(({ title, kind, hint, sorted }) =>
    html("th", { class: kind, title: hint, scope: "col", "aria-sort": sorted }, title),
  );
  const cells = (row) => columns.map(({ kind, cell }) => html("td", { class: kind }, cell(row)));
  const body = html(
    "tbody",
    {},
    rows.map((row) => html("tr", {}, cells(row))),
  );
  const head = html("thead", {}, html("tr", {}, heads));
  return html("div", { class: "scrolls" }, html("table", {}, head, body));
}
