// Asks the broker. The password stays in this page's memory: no cookie or storage holds it.
import { query } from "./dom.js";

const HISTORY_POINTS = 900;
const PATIENCE_MS = 15000;
// RocketMQ's JSON has queues as keys, and they are objects.
const QUEUE_KEY = /\{"brokerName":"(?:[^"\\]|\\.)*","queueId":(\d+),"topic":"([^"\\]*)"\}:/g;

let headers = {};

export class Refusal extends Error {
  constructor(status, text) {
    const sentence = text.trim().replace(/\.?$/, ".");
    super(sentence[0].toUpperCase() + sentence.slice(1));
    this.status = status;
  }
}

export function setAccount(name, password) {
  const utf8 = new TextEncoder().encode(`${name}:${password}`);
  headers = name ? { Authorization: `Basic ${btoa(String.fromCharCode(...utf8))}` } : {};
}

async function askText(source, values) {
  const options = { headers, signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`api/${source}${query(values)}`, options);
  const text = await response.text();
  if (!response.ok) throw new Refusal(response.status, text || `error ${response.status}`);
  return text;
}

export async function ask(source, values) {
  return JSON.parse(await askText(source, values));
}

/** The rows of an `offsetTable`, each with its `topic` and `queue`. */
export async function askByQueue(source, name) {
  const { offsetTable } = JSON.parse(
    (await askText(source, { name })).replace(QUEUE_KEY, '"$1 $2":'),
  );
  return Object.entries(offsetTable).map(([key, row]) => {
    const [queue, topic] = key.split(" ");
    return { ...row, topic, queue: Number(queue) };
  });
}

/** The latest status. Its `series` hold all the history that has been read. */
export let status = null;

export function forgetStatus() {
  status = null;
}

export async function readStatus() {
  const known = status;
  const fresh = await ask("status", { first: known?.next });
  fresh.run = `${fresh.started} ${fresh.term}`;
  if (known && known.run !== fresh.run) {
    forgetStatus();
    return readStatus();
  }
  for (const [name, values] of Object.entries(fresh.series ?? {})) {
    fresh.series[name] = [...(known?.series?.[name] ?? []), ...values].slice(-HISTORY_POINTS);
  }
  status = fresh;
}
