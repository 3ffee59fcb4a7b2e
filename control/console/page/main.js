// Signs in, shows the view that the address names, and refreshes it.
import { Refusal, forgetStatus, readStatus, setAccount, status } from "./api.js";
import { announce, html, update } from "./dom.js";
import { group, groups, topic, topics } from "./lists.js";
import { messages } from "./messages.js";
import { overview } from "./overview.js";
import { followerNotice, follows, standing } from "./replicas.js";

const REFRESH_MS = 1000;
const VIEWS = new Map(Object.entries({ overview, topics, topic, groups, group, messages }));

const find = (selector) => document.querySelector(selector);
const signIn = find("#sign-in");

let view = null;
let account = "";
let timer = null;
let round = 0;

function asFollower() {
  const element = html("div", { class: "view" });
  return { element, refresh: () => update(element, followerNotice(status.replicas)) };
}

function openView() {
  const [, asked, rest] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const name = VIEWS.has(asked) ? asked : "overview";
  view =
    name !== "overview" && follows(status.replicas)
      ? asFollower()
      : VIEWS.get(name)(Object.fromEntries(new URLSearchParams(rest)));
  find("main").replaceChildren(view.element);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash.startsWith(`#${name}`) ? "page" : null;
  }
}

function showHealth(gravity, label, alarm) {
  update(find("#health"), label && html("span", { class: `pill ${gravity}` }, label));
  announce(find("#alarm"), alarm);
}

function showStatus() {
  signIn.hidden = true;
  find("nav").hidden = false;
  document.title = `${status.broker} · Ramjet`;
  update(find("#identity"), html("b", {}, status.broker), ` in ${status.cluster}`);
  announce(find("#sign-out"), account && `Sign out ${account}`);
  if (status.problem) {
    showHealth("bad", "Unhealthy", `The broker is unhealthy: ${status.problem}.`);
  } else if (standing(status.replicas)) {
    showHealth(...standing(status.replicas));
  } else if (status.series?.storeFull.at(-1)) {
    showHealth("bad", "Store full", "The store is full, so the broker refuses new messages.");
  } else {
    showHealth("good", "Healthy");
  }
}

function askToSignIn(refusal) {
  round++;
  account = "";
  view = null;
  setAccount();
  forgetStatus();
  find("main").replaceChildren();
  find("#identity").replaceChildren();
  find("nav").hidden = find("#sign-out").hidden = true;
  find("#in-clear").hidden = window.isSecureContext;
  showHealth();
  announce(find("#refusal"), refusal);
  signIn.hidden = false;
  signIn.username.focus();
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  try {
    const run = status?.run;
    await readStatus();
    if (mine !== round) return;
    if (!view || (run && run !== status.run)) openView();
    showStatus();
    await view.refresh?.();
  } catch (error) {
    if (mine !== round) return;
    if (error.status === 401) return askToSignIn(account && error.message);
    const why = error instanceof Refusal ? error.message : "The broker does not answer.";
    showHealth("bad", "No answer", view ? `${why} These figures are out of date.` : why);
  }
  if (mine === round && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  account = signIn.username.value.trim();
  setAccount(account, signIn.password.value);
  signIn.password.value = "";
  refresh();
});
find("#sign-out").addEventListener("click", () => {
  clearTimeout(timer);
  askToSignIn();
});
window.addEventListener("hashchange", () => {
  view = null;
  if (signIn.hidden) refresh();
});
document.addEventListener("visibilitychange", () => signIn.hidden && !document.hidden && refresh());
refresh();
