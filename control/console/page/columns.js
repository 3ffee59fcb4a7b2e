// The columns of the tables of topics and groups.
import { status } from "./api.js";
import { html, link } from "./dom.js";
import * as format from "./format.js";

/** Each has its gravity, its label, and what it means. */
export const WARNINGS = {
  stuck: [
    "bad",
    "Stuck",
    "Its members are connected, but take nothing, and a message has waited for over a minute. Look for a consumer that hangs or keeps failing.",
  ],
  unattended: ["bad", "No consumer", "Messages are waiting, and no member is connected."],
  conflicted: [
    "warn",
    "Subscriptions differ",
    "Its members subscribe to different topics or filters, so some messages may reach none of them.",
  ],
  duplicated: [
    "warn",
    "Duplicate id",
    "Two members have one client id, so some queues are read twice and others not at all.",
  ],
  behind: [
    "warn",
    "Behind",
    "It is consuming, but its oldest message has waited for over a minute.",
  ],
  deadLetters: [
    "warn",
    "Dead letters",
    "Some messages failed every retry, and are kept in its dead-letter topic.",
  ],
};

const pill = (gravity, label, title) => html("span", { class: `pill ${gravity}`, title }, label);

function state(row) {
  if (row.warnings.length) return row.warnings.map((name) => pill(...WARNINGS[name]));
  return row.members || row.outRate ? pill("good", "OK") : pill("", "Offline");
}

function named(view, row) {
  const special = row.type && row.type !== "normal" && html("span", { class: "tag" }, row.type);
  return [link(view, { name: row.name }, row.name), special];
}

export function figure(title, key, show = format.count, hint) {
  const cell = (row) =>
    row[key]
      ? show(row[key])
      : html("span", { class: "faint" }, show === format.count ? "0" : format.NONE);
  return { title, key, hint, kind: "number", cell };
}

export const since = (ms) => format.ago(ms, status.now);

const minor = (column) => ({ ...column, kind: "number minor" });
const outRate = figure("Out", "outRate", format.rate, "Messages handed to consumers");
const lag = figure("Lag", "lag", format.count, "Messages that are yet to be acknowledged");
const lagTime = figure("Oldest", "lagTime", format.span, "How long the oldest of them has waited");
const inFlight = minor(
  figure("In flight", "inFlight", format.count, "Handed out, and not yet acknowledged"),
);

export const TOPIC = {
  name: { title: "Topic", key: "name", kind: "name", cell: (row) => named("topic", row) },
  inRate: figure("In", "inRate", format.rate, "Messages stored"),
  inBytes: minor(figure("Bytes in", "inBytes", format.byteRate)),
  outRate,
  retained: minor(figure("Messages", "retained", format.count, "Messages that are kept")),
  lag,
  lagTime: minor(lagTime),
  queues: minor(figure("Queues", "queues")),
  partners: minor(figure("Groups", "partners")),
  lastStored: minor(figure("Last message", "lastStored", since)),
};

export const GROUP = {
  name: { title: "Group", key: "name", kind: "name", cell: (row) => named("group", row) },
  trouble: { title: "State", key: "trouble", kind: "state", cell: state },
  outRate: minor(outRate),
  lag,
  lagTime: minor(lagTime),
  inFlight,
  members: minor(figure("Members", "members")),
  partners: minor(figure("Topics", "partners")),
  deadLetters: minor(figure("Dead letters", "deadLetters")),
};
