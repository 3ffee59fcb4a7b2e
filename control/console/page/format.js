// Figures as people read them: three digits and a unit.

export const NONE = "–";

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** `steps` pairs each unit with how many of it make the next. */
function scaled(value, steps) {
  if (value == null) return NONE;
  for (const [unit, next] of steps) {
    if (!next || value < Math.min(next, 1000) - 0.5) return digits.format(value) + unit;
    value /= next;
  }
}

const COUNTS = [["", 1000], ["k", 1000], ["M", 1000], ["G"]];
const BYTES = [[" B", 1000], [" kB", 1000], [" MB", 1000], [" GB", 1000], [" TB"]];
const TIMES = [[" µs", 1000], [" ms", 1000], [" s", 60], [" min", 60], [" h", 24], [" d"]];

const suffixed = (format, unit) => (value) => (value == null ? NONE : format(value) + unit);

export const count = (value) => (value == null ? NONE : whole.format(value));
export const compact = (value) => scaled(value, COUNTS);
export const rate = suffixed(compact, "/s");
export const bytes = (value) => scaled(value, BYTES);
export const byteRate = suffixed(bytes, "/s");
export const micros = (value) => (value < 1 && value != null ? "<1 µs" : scaled(value, TIMES));
export const percent = suffixed((value) => digits.format(Math.round(value * 10) / 10), "%");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** A length of time, to two digits or so. */
export function span(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const [size, unit] = [
    [864e5, "d"],
    [36e5, "h"],
    [6e4, "min"],
  ].find(([s]) => ms >= 2 * s) ?? [1e3, "s"];
  return `${Math.floor(ms / size)} ${unit}`;
}

export function ago(ms, now) {
  if (!ms) return NONE;
  return now - ms < 2000 ? "now" : `${span(now - ms)} ago`;
}

const padded = (value, width = 2) => String(value).padStart(width, "0");

export function clock(ms) {
  const time = new Date(ms);
  return [time.getHours(), time.getMinutes(), time.getSeconds()].map((n) => padded(n)).join(":");
}

export function moment(ms) {
  const time = new Date(ms);
  if (Number.isNaN(time.getTime())) return NONE;
  const day = `${time.getFullYear()}-${padded(time.getMonth() + 1)}-${padded(time.getDate())}`;
  return `${day} ${clock(ms)}.${padded(time.getMilliseconds(), 3)}`;
}
