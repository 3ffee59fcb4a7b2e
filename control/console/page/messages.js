// The message browser: by queue and offset, by key, or by id.
import { Refusal, ask } from "./api.js";
import { empty, html, link, query } from "./dom.js";
import * as format from "./format.js";

const WAYS = { queue: "Queue and offset", key: "Key", id: "Id" };
const DUMP_WIDTH = 16;

/** The body's text, or null if it is not text. A body that was cut may end inside a character. */
function textOf(bytes, cut) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: cut });
    return /[\x00-\x08\x0e-\x1f]/.test(text) ? null : text;
  } catch {
    return null;
  }
}

function dump(bytes) {
  const hex = (value, width) => value.toString(16).padStart(width, "0");
  const lines = [];
  for (let at = 0; at < bytes.length; at += DUMP_WIDTH) {
    const row = [...bytes.subarray(at, at + DUMP_WIDTH)];
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "."));
    const codes = row.map((byte) => hex(byte, 2)).join(" ");
    lines.push(`${hex(at, 6)}  ${codes.padEnd(3 * DUMP_WIDTH)} ${letters.join("")}`);
  }
  return lines.join("\n");
}

function facts(pairs) {
  return html(
    "dl",
    {},
    pairs.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );
}

function size({ bytes, compressedBytes, inflated }) {
  if (compressedBytes == null) return format.bytes(bytes);
  if (!inflated) return `${format.bytes(bytes)}, compressed in a way that cannot be shown`;
  return `${format.bytes(bytes)}, stored as ${format.bytes(compressedBytes)}`;
}

function show(message, alone) {
  const { id, topic, queue, offset, properties } = message;
  const bytes = Uint8Array.from(message.body.match(/../g) ?? [], (pair) => parseInt(pair, 16));
  const cut = bytes.length < message.bytes;
  const text = textOf(bytes, cut);
  const property = (name) => properties.findLast(([each]) => each === name)?.[1];
  const summary = html(
    "summary",
    {},
    html("span", { class: "offset" }, format.count(offset)),
    html("span", { class: "muted time" }, format.moment(message.stored)),
    property("TAGS") && html("bdi", { class: "tag" }, property("TAGS")),
    html("code", { class: text == null ? "faint" : null }, text?.slice(0, 200) ?? "binary"),
    html("span", { class: "muted" }, format.bytes(message.bytes)),
  );
  const about = facts([
    ["Id", link("messages", { id }, id)],
    [
      "Place",
      [link("topic", { name: topic }, topic), `, queue ${queue}, offset ${format.count(offset)}`],
    ],
    ["Sent", `${format.moment(message.born)} from ${message.sender}`],
    ["Stored", format.moment(message.stored)],
    ["Retries", format.count(message.retries)],
    ["Size", size(message)],
  ]);
  const rest =
    cut &&
    html(
      "p",
      { class: "muted" },
      `The first ${format.bytes(bytes.length)} are shown. `,
      !alone && link("messages", { id }, "Show more"),
    );
  return html(
    "details",
    { open: alone },
    summary,
    html(
      "div",
      { class: "message" },
      html("div", { class: "pair" }, about, facts(properties)),
      html("pre", { class: text == null ? "dump" : null }, text ?? dump(bytes)),
      rest,
    ),
  );
}

function pager(values, { messages, first, end, page }) {
  const from = messages[0]?.offset ?? Math.min(Number(values.offset ?? end), end);
  const to = messages.length ? messages.at(-1).offset + 1 : from;
  const step = (label, offset, possible) =>
    possible
      ? link("messages", { ...values, offset }, label)
      : html("span", { class: "faint" }, label);
  const extent =
    end > first ? `Offsets ${format.count(first)} to ${format.count(end - 1)} are kept` : "";
  return html(
    "div",
    { class: "head" },
    html("span", { class: "muted" }, extent),
    html(
      "div",
      { class: "choices" },
      step("Oldest", first, from > first),
      step("Older", Math.max(first, from - page), from > first),
      step("Newer", to, to < end),
      step("Newest", null, to < end),
    ),
  );
}

function results(way, values, answer) {
  const { messages } = answer;
  const nothing = {
    queue: empty(
      "No messages here",
      answer.end > answer.first
        ? "The offset is past the end of the queue."
        : "This queue is empty.",
    ),
    key: empty("No message has this key"),
    id: empty(
      "No message has this id",
      !values.topic && "The id that a producer reports also needs the topic.",
    ),
  };
  // An offset id names a broker, and another's id can name some other message here.
  const foreign =
    way === "id" &&
    messages.some(
      (message) =>
        message.id !== values.id.toUpperCase() &&
        !message.properties.some(([name, value]) => name === "UNIQ_KEY" && value === values.id),
    );
  return [
    way === "queue" && pager(values, answer),
    foreign &&
      html(
        "p",
        { class: "notice warn" },
        `The id names another address than ${messages[0].broker}. If it is another broker's, this is not its message.`,
      ),
    messages.length ? messages.map((message) => show(message, way === "id")) : nothing[way],
  ];
}

export function messages(values) {
  const way =
    Object.keys(WAYS).findLast((name) => values[name] != null || values.by === name) ?? "queue";
  const field = (label, name, more) =>
    html(
      "label",
      { class: name },
      label,
      html("input", {
        name,
        value: values[name],
        autocomplete: "off",
        spellcheck: "false",
        ...more,
      }),
    );
  const number = (placeholder) => ({ inputmode: "numeric", pattern: " *[0-9]+ *", placeholder });
  const names = html("datalist", { id: "topic-names" });
  const form = html(
    "form",
    { class: "card search" },
    field("Topic", "topic", {
      list: names.id,
      required: way !== "id",
      placeholder: way === "id" && "Not needed for an offset id",
    }),
    way === "queue"
      ? [field("Queue", "queue", number("0")), field("Offset", "offset", number("Newest"))]
      : field(WAYS[way], way, { required: true }),
    html("button", { class: "primary" }, "Find"),
    names,
  );
  const body = html("section", { class: "card results" });
  const choices = Object.entries(WAYS).map(([by, label]) => {
    const choice = link("messages", { by, topic: values.topic }, label);
    if (by === way) choice.setAttribute("aria-current", "true");
    return choice;
  });

  async function find() {
    let parts = empty(
      "Look for messages",
      "Browsing consumes nothing, and moves no group's offset.",
    );
    if (values[way === "queue" ? "topic" : way]) {
      body.replaceChildren(empty("Looking…"));
      try {
        parts = results(way, values, await ask("messages", values));
      } catch (error) {
        parts = empty(
          "Not available",
          error instanceof Refusal ? error.message : "The broker does not answer.",
        );
      }
    }
    body.replaceChildren(html("div", {}, parts));
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const typed = Object.fromEntries(
      [...new FormData(form)].map(([name, value]) => [name, value.trim()]),
    );
    const hash = `#messages${query(typed)}`;
    if (hash === location.hash) find();
    else location.hash = hash;
  });
  find();
  ask("topics", { sort: "inRate" }).then(
    ({ rows }) => names.append(...rows.map((row) => html("option", { value: row.name }))),
    () => {}, // The names are only suggestions.
  );
  const toolbar = html(
    "div",
    { class: "toolbar" },
    html("h1", {}, "Messages"),
    html("span"),
    html("div", { class: "choices" }, choices),
  );
  return { element: html("div", { class: "view" }, toolbar, form, body) };
}
