// The lists of topics and of groups, and the page of each one.
import { Refusal, ask, askByQueue } from "./api.js";
import { GROUP, TOPIC, WARNINGS, figure, since } from "./columns.js";
import { card, empty, html, link, query, table, tile, update } from "./dom.js";
import * as format from "./format.js";

const MAX_QUEUE_ROWS = 512;

function shortened(shown, count, advice = "") {
  const text = `Showing ${format.count(shown)} of ${format.count(count)}. ${advice}`;
  return shown < count && html("p", { class: "foot muted" }, text);
}

function list(view, title, columns, values, nothing) {
  const filter = html("input", {
    type: "search",
    placeholder: "Filter by name",
    "aria-label": "Filter by name",
    value: values.text,
  });
  const internal = html("input", { type: "checkbox", checked: Boolean(values.internal) });
  const total = html("span", { class: "muted" });
  const body = html("section", { class: "card" });
  const toolbar = html(
    "div",
    { class: "toolbar" },
    html("h1", {}, title),
    total,
    view === "topics" && html("label", { class: "check" }, internal, "Retry and system topics"),
    filter,
  );

  async function refresh() {
    const asked = values;
    const { count, rows } = await ask(view, asked);
    if (asked !== values) return;
    const sortable = Object.values(columns).map((column) => ({
      ...column,
      title: link(view, { ...values, sort: column.key }, column.title),
      sorted: column.key === values.sort && (column.key === "name" ? "ascending" : "descending"),
    }));
    const none = values.text ? empty("Nothing matches", "No name holds that text.") : nothing;
    update(total, format.count(count));
    update(
      body,
      count ? table(sortable, rows) : none,
      shortened(rows.length, count, "Filter or sort to see others."),
    );
  }
  toolbar.addEventListener("input", () => {
    values = { ...values, text: filter.value.trim(), internal: internal.checked ? 1 : "" };
    history.replaceState(null, "", `#${view}${query(values)}`);
    refresh().catch(() => {}); // The next regular refresh reports it.
  });
  return { element: html("div", { class: "view" }, toolbar, body), refresh };
}

export const topics = (values) =>
  list(
    "topics",
    "Topics",
    TOPIC,
    { sort: "inRate", ...values },
    empty("No topics yet", "A topic appears with its first message."),
  );

export const groups = (values) =>
  list(
    "groups",
    "Groups",
    GROUP,
    { sort: "trouble", ...values },
    empty("No groups yet", "A group appears when its first consumer connects."),
  );

/** A card of what `read` gives, or of why the broker refuses that. */
async function section(title, read, columns, nothing) {
  try {
    const answer = await read;
    const { rows, count } = answer.rows
      ? answer
      : { rows: answer.slice(0, MAX_QUEUE_ROWS), count: answer.length };
    return card(title, null, count ? table(columns, rows) : nothing, shortened(rows.length, count));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return card(title, null, empty("Not available", error.message));
  }
}

/** The page of one topic or group. `describe(row)` gives its parts. */
function page(source, label, name, action, describe) {
  const body = html("div", { class: "view" });
  const heading = html("h1", {}, link(source, {}, label), " / ", html("bdi", {}, name));
  async function refresh() {
    const [row] = name ? (await ask(source, { name })).rows : [];
    const missing = empty("Not found", "It does not exist, or this account may not see it.");
    update(body, row ? await describe(row) : html("section", { class: "card" }, missing));
  }
  const toolbar = html("div", { class: "toolbar" }, heading, html("span"), action);
  return { element: html("div", { class: "view" }, toolbar, body), refresh };
}

const text = (title, cell) => ({ title, kind: "name", cell });

export function topic({ name }) {
  const browse = link("messages", { topic: name }, "Browse messages");
  browse.className = "button";
  const queueColumns = [
    text("Queue", ({ queue }) => link("messages", { topic: name, queue }, `Queue ${queue}`)),
    figure("First offset", "minOffset"),
    figure("Next offset", "maxOffset"),
    figure("Last message", "lastUpdateTimestamp", since),
  ];
  return page("topics", "Topics", name, browse, async (row) => [
    html(
      "div",
      { class: "tiles" },
      tile("Messages in", format.rate(row.inRate), format.byteRate(row.inBytes)),
      tile("Messages out", format.rate(row.outRate), `to ${format.plural(row.partners, "group")}`),
      tile("Kept", format.count(row.retained), `in ${format.plural(row.queues, "queue")}`),
      lagTile(row),
    ),
    await section(
      "Groups",
      ask("groups", { topic: name, sort: "lag" }),
      [GROUP.name, GROUP.trouble, GROUP.outRate, GROUP.lag, GROUP.lagTime, GROUP.inFlight],
      empty("No groups", "Nothing has consumed this topic."),
    ),
    await section("Queues", askByQueue("queues", name), queueColumns, empty("No queues")),
  ]);
}

function lagTile(row) {
  const note = row.lagTime ? `the oldest has waited ${format.span(row.lagTime)}` : "";
  return tile("Lag", format.count(row.lag), row.lag ? note : "nothing is waiting");
}

const MEMBER_COLUMNS = [
  text("Client", (member) => member.clientId),
  text("Address", (member) => member.clientAddr),
  text("Language", (member) => member.language),
];

const SUBSCRIPTION_COLUMNS = [
  text("Topic", (each) => link("topic", { name: each.topic }, each.topic)),
  text("Filter", (each) => [
    html("code", {}, each.subString),
    html("span", { class: "tag" }, each.expressionType),
  ]),
];

const PROGRESS_COLUMNS = [
  text("Queue", ({ topic, queue, consumerOffset }) =>
    link("messages", { topic, queue, offset: consumerOffset }, `${topic} · ${queue}`),
  ),
  figure("Committed", "consumerOffset"),
  figure("End", "brokerOffset"),
  figure("Lag", "lag"),
];

function explain(warning, name) {
  const [gravity, label, meaning] = WARNINGS[warning];
  const more =
    warning === "deadLetters" && link("messages", { topic: `%DLQ%${name}` }, "Browse them");
  return html(
    "p",
    { class: `notice ${gravity}` },
    html("b", {}, `${label}. `),
    `${meaning} `,
    more,
  );
}

export function group({ name }) {
  const withLag = (rows) =>
    rows.map((row) => ({ ...row, lag: Math.max(0, row.brokerOffset - row.consumerOffset) }));
  return page("groups", "Groups", name, null, async (row) => {
    const roster = ask("members", { name });
    const offline = empty("Offline", "No member is connected.");
    return [
      ...row.warnings.map((warning) => explain(warning, name)),
      html(
        "div",
        { class: "tiles" },
        tile(
          "Messages out",
          format.rate(row.outRate),
          `from ${format.plural(row.partners, "topic")}`,
        ),
        lagTile(row),
        tile("In flight", format.count(row.inFlight), "not yet acknowledged"),
        tile("Members", format.count(row.members), row.type || "sharing the queues"),
      ),
      html(
        "div",
        { class: "pair" },
        await section(
          "Members",
          roster.then((it) => it.connectionSet ?? []),
          MEMBER_COLUMNS,
          offline,
        ),
        await section(
          "Subscriptions",
          roster.then((it) => Object.values(it.subscriptionTable ?? {})),
          SUBSCRIPTION_COLUMNS,
          offline,
        ),
      ),
      await section(
        "Topics",
        ask("topics", { group: name, sort: "lag" }),
        [TOPIC.name, TOPIC.inRate, TOPIC.outRate, TOPIC.lag, TOPIC.lagTime],
        empty("No topics", "It has consumed nothing."),
      ),
      await section(
        "Queues",
        askByQueue("progress", name).then(withLag),
        PROGRESS_COLUMNS,
        empty("No offsets", "It has committed none."),
      ),
    ];
  });
}
