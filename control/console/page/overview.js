// The broker at a glance: its latest figures, their plots, and what is busiest or in trouble.
import { ask, status } from "./api.js";
import { GROUP, TOPIC } from "./columns.js";
import { card, empty, html, link, table, tile, update } from "./dom.js";
import * as format from "./format.js";
import { Plot } from "./plot.js";
import { followerNotice, follows, replicas, standing } from "./replicas.js";

const MINUTES = [1, 5, 15];
const TOP_ROWS = 5;

function coreLines() {
  return status.cores.map((roles, i) => {
    const names = [roles.io && "I/O", roles.dispatch && "dispatch", roles.write && "log"];
    return [`core${i}`, `${i}: ${names.filter(Boolean).join(", ")}`];
  });
}

function createPlots() {
  const latency = { format: format.micros, log: true };
  const bytes = { format: format.byteRate, least: 1000 };
  return [
    {
      title: "Messages",
      caption: "per second",
      format: format.rate,
      axis: format.compact,
      least: 4,
      lines: [
        ["stored", "In"],
        ["delivered", "Out"],
      ],
    },
    {
      title: "Write latency",
      caption: "request to reply",
      ...latency,
      silence: "No writes",
      lines: [
        ["writeMedian", "Median"],
        ["writeTail", "99th percentile"],
      ],
    },
    {
      title: "Cores",
      caption: "time busy",
      format: format.percent,
      least: 100,
      lines: coreLines(),
    },
    {
      title: "Throughput",
      caption: "message bytes",
      ...bytes,
      lines: [
        ["storedBytes", "In"],
        ["deliveredBytes", "Out"],
      ],
    },
    {
      title: "Latency by stage",
      caption: "99th percentile",
      ...latency,
      silence: "No requests",
      lines: [
        ["inbound", "In"],
        ["process", "Process"],
        ["commit", "Commit"],
        ["outbound", "Out"],
      ],
    },
    {
      title: "Disk",
      caption: "the log",
      ...bytes,
      lines: [
        ["diskWritten", "Written"],
        ["diskRead", "Read"],
      ],
    },
  ].map((options) => new Plot(options));
}

function tiles() {
  const last = (name) => status.series[name].at(-1);
  const { rate, byteRate, micros, count, bytes, percent, plural } = format;
  return [
    tile("Messages in", rate(last("stored")), byteRate(last("storedBytes"))),
    tile("Messages out", rate(last("delivered")), byteRate(last("deliveredBytes"))),
    tile(
      "Write latency, median",
      micros(last("writeMedian")),
      last("writeTail") == null ? "no writes" : `99th percentile ${micros(last("writeTail"))}`,
    ),
    tile(
      "Connections",
      count(last("connections")),
      last("refused") ? `refusing ${rate(last("refused"))}` : "no requests refused",
    ),
    tile(
      "Timers pending",
      count(last("timers")),
      plural(last("undecided") ?? 0, "open transaction"),
    ),
    tile("Store", bytes(last("storeBytes")), `${percent(last("storePercent"))} of its space`),
  ];
}

function ranking(title, view, { count, rows }, columns, nothing) {
  const all = count > 0 && link(view, {}, `All ${format.count(count)}`);
  return card(title, all, rows.length ? table(columns, rows.slice(0, TOP_ROWS)) : nothing);
}

export function overview(values) {
  const minutes = MINUTES.find((n) => n === Number(values.minutes)) ?? 5;
  const choices = MINUTES.map((n) => {
    const choice = link("overview", { minutes: n }, `${n} min`);
    if (n === minutes) choice.setAttribute("aria-current", "true");
    return choice;
  });
  const aside = follows(status.replicas);
  const plots = status.series && !aside ? createPlots() : [];
  const group = status.replicas && html("div", { class: "view" });
  const uptime = html("span", { class: "muted" });
  const figures = html("div", { class: "tiles" });
  const rankings = html("div", { class: "pair" });
  const range = plots.length > 0 && html("div", { class: "choices" }, choices);
  const element = html(
    "div",
    { class: "view" },
    html("div", { class: "toolbar" }, html("h1", {}, "Overview"), uptime, range),
    group,
    plots.length
      ? [
          figures,
          html(
            "div",
            { class: "plots" },
            plots.map((plot) => plot.element),
          ),
        ]
      : !aside &&
        html(
          "p",
          { class: "notice" },
          "The broker's own figures need the right Get on the cluster.",
        ),
    rankings,
  );

  async function refresh() {
    update(
      uptime,
      `Version ${status.version}, up for ${format.span(Math.max(1000, status.now - status.started))}`,
    );
    if (group && status.replicas) {
      update(group, aside && followerNotice(status.replicas), replicas(status.replicas));
    }
    if (plots.length && status.series) {
      update(figures, tiles());
      plots.forEach((plot) => plot.show(status.series, minutes * 60000));
    }
    if (standing(status.replicas)) return update(rankings);
    const topics = await ask("topics", { sort: "inRate" });
    const groups = await ask("groups", { sort: "trouble" });
    update(
      rankings,
      ranking(
        "Busiest topics",
        "topics",
        topics,
        [TOPIC.name, TOPIC.inRate, TOPIC.inBytes, TOPIC.outRate, TOPIC.retained],
        empty("No topics yet", "A topic appears with its first message."),
      ),
      ranking(
        "Consumer groups",
        "groups",
        groups,
        [GROUP.name, GROUP.trouble, GROUP.outRate, GROUP.lag, GROUP.lagTime],
        empty("No groups yet", "A group appears when its first consumer connects."),
      ),
    );
  }
  return { element, refresh };
}
