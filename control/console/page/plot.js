// A plot of series over time. Its legend shows the latest values, or those under the pointer.
import { card, html, svg, update } from "./dom.js";
import { clock } from "./format.js";

const HEIGHT = 168;
const MARGIN = { top: 10, right: 14, bottom: 24, left: 72 };
const COLOURS = 6;
const MAX_KEYS = 6;
// Points further apart than this are not joined.
const GAP_MS = 5000;

function linearScale(values, least) {
  const top = Math.max(least, ...values);
  const power = 10 ** Math.floor(Math.log10(top / 4));
  const step = [1, 2, 2.5, 5, 10].map((n) => n * power).find((n) => 4 * n >= top);
  const steps = Math.ceil(top / step);
  const ticks = Array.from({ length: steps + 1 }, (_, i) => i * step);
  return { ticks, share: (value) => value / (steps * step) };
}

function logScale(values) {
  const powers = values.map((value) => Math.log10(Math.max(value, 1)));
  const low = powers.length ? Math.floor(Math.min(...powers)) : 1;
  const high = Math.max(low + 2, Math.ceil(Math.max(...powers)));
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
  return { ticks, share: (value) => (Math.log10(Math.max(value, 1)) - low) / (high - low) };
}

function timeTicks(start, end, width) {
  const step = [10, 15, 30, 60, 120, 300, 600].find(
    (s) => (end - start) / (s * 1000) <= width / 64,
  );
  const ms = (step ?? 900) * 1000;
  const ticks = [];
  for (let time = Math.ceil(start / ms) * ms; time <= end; time += ms) {
    ticks.push([time, ms < 60000 ? clock(time) : clock(time).slice(0, 5)]);
  }
  return ticks;
}

/** Splits a series into runs of [time, value] with no gap in them. */
function runsOf(times, values, first) {
  const runs = [];
  for (let i = first; i < times.length; i++) {
    if (values[i] == null) continue;
    if (!runs.length || times[i] - runs.at(-1).at(-1)[0] > GAP_MS) runs.push([]);
    runs.at(-1).push([times[i], values[i]]);
  }
  return runs;
}

export class Plot {
  #options;
  #legend = html("div", { class: "legend" });
  #caption = html("span", { class: "muted" });
  #area = html("div", { class: "plot" });
  #pointer = null;
  #shown = null;

  /** `lines` pair a series with its label. `least` is the lowest top of a linear axis. */
  constructor(options) {
    this.#options = options;
    this.element = card(options.title, this.#caption, this.#legend, this.#area);
    const point = (x) => {
      this.#pointer = x;
      this.#draw();
    };
    const left = () => this.#area.getBoundingClientRect().left;
    this.#area.addEventListener("pointermove", (event) => point(event.clientX - left()));
    this.#area.addEventListener("pointerleave", () => point(null));
    new ResizeObserver(() => this.#draw()).observe(this.#area);
  }

  show(series, windowMs) {
    this.#shown = { series, windowMs };
    this.#draw();
  }

  #draw() {
    const width = this.#area.clientWidth;
    if (!this.#shown || !width) return;
    const { title, caption, lines, format, axis = format, least = 1, log, silence } = this.#options;
    const { series, windowMs } = this.#shown;
    const times = series.time;
    const end = times.at(-1) ?? Date.now();
    const start = end - windowMs;
    const first = times.findLastIndex((time) => time < start) + 1;
    const runs = lines.map(([name]) => runsOf(times, series[name] ?? [], first));
    const values = runs.flat(2).map(([, value]) => value);
    const scale = log ? logScale(values) : linearScale(values, least);
    const [left, right] = [MARGIN.left, width - MARGIN.right];
    const bottom = HEIGHT - MARGIN.bottom;
    const x = (time) => (left + ((time - start) / windowMs) * (right - left)).toFixed(1);
    const y = (value) => (bottom - scale.share(value) * (bottom - MARGIN.top)).toFixed(1);

    const grid = scale.ticks.map((value) => [
      svg("path", { class: "grid", d: `M${left} ${Math.round(y(value)) + 0.5}H${right}` }),
      svg("text", { class: "y", x: left - 8, y: y(value) }, value ? axis(value) : "0"),
    ]);
    const hours = timeTicks(start, end, right - left)
      .filter(([time]) => x(time) < width - 24)
      .map(([time, label]) => [
        svg("path", { class: "grid", d: `M${x(time)} ${bottom}v4` }),
        svg("text", { class: "x", x: x(time), y: HEIGHT - 6 }, label),
      ]);
    const picked = this.#pick(times, first, x);
    const curves = lines.map(([name], i) => {
      const paths = runs[i].map((run) => `M${run.map(([t, v]) => `${x(t)} ${y(v)}`).join("L")}h0`);
      const floors = runs[i].map((run, j) => `${paths[j]}V${bottom}H${x(run[0][0])}Z`);
      const value = series[name]?.[picked];
      return svg(
        "g",
        { class: `colour-${i % COLOURS}` },
        !log && i === 0 && lines.length <= 2 && svg("path", { class: "area", d: floors.join("") }),
        svg("path", { class: "line", d: paths.join("") }),
        value != null && svg("circle", { cx: x(times[picked]), cy: y(value), r: 3.5 }),
      );
    });
    const cursor = picked != null && `M${x(times[picked])} ${MARGIN.top}V${bottom}`;
    const note = { class: "x", x: (left + right) / 2, y: (MARGIN.top + bottom) / 2 - 12 };
    this.#area.replaceChildren(
      svg(
        "svg",
        { width, height: HEIGHT, role: "img", "aria-label": `${title} over time` },
        grid,
        hours,
        cursor && svg("path", { class: "cursor", d: cursor }),
        curves.reverse(),
        !values.length &&
          svg("text", note, times.length ? silence : "Collecting the first figures"),
      ),
    );
    update(this.#caption, picked != null ? clock(times[picked]) : caption);
    this.#describe(series, picked ?? times.length - 1);
  }

  #pick(times, first, x) {
    let best = null;
    const distance = (i) => Math.abs(x(times[i]) - this.#pointer);
    for (let i = first; this.#pointer != null && i < times.length; i++) {
      if (best == null || distance(i) < distance(best)) best = i;
    }
    return best;
  }

  #describe(series, index) {
    const { lines, format } = this.#options;
    const keys = lines.map(([name, label], i) => ({ label, i, value: series[name]?.[index] }));
    if (keys.length > MAX_KEYS) keys.sort((a, b) => b.value - a.value).length = MAX_KEYS;
    const key = ({ label, i, value }) =>
      html("span", { class: `colour-${i % COLOURS}` }, label, html("b", {}, format(value)));
    update(this.#legend, keys.map(key));
  }
}
