// The replica group, as the member that serves the page knows it.
import { card, html, table } from "./dom.js";
import * as format from "./format.js";

const pill = (gravity, text) => html("span", { class: `pill ${gravity}` }, text);

const ROLES = { leader: "Leader", follower: "Follower", absent: "Absent" };

export const follows = (group) => group != null && group.leader !== group.self;

/** The gravity, a label and perhaps a sentence; or nothing for a leader that takes writes. */
export function standing(group) {
  if (!group || group.accepts) return null;
  const leader = group.members.find(({ name }) => name === group.leader);
  if (group.adrift || !leader) {
    return ["bad", "No leader", "This member does not know which one leads its replica group."];
  }
  if (follows(group)) return ["good", "Follower"];
  const why = `Writes are refused until ${group.min_in_sync} members are in sync and answer.`;
  return ["bad", "Too few replicas", why];
}

export function followerNotice(group) {
  const leader = group.members.find(({ name }) => name === group.leader);
  const where = leader ? `The leader is ${leader.name}, at ${leader.address}; its` : "The leader's";
  const text = `This member is a follower. ${where} console has the topics, groups and messages.`;
  return html("p", { class: "notice" }, text);
}

export function replicas(group) {
  const columns = [
    {
      title: "Member",
      cell: ({ name }) => [name, name === group.self && html("span", { class: "tag" }, "this one")],
    },
    { title: "Role", cell: ({ role }) => (role === "absent" ? pill("bad", "Absent") : ROLES[role]) },
    {
      title: "State",
      cell: (member) => (member.in_sync ? pill("good", "In sync") : pill("warn", "Not in sync")),
    },
    { title: "Address", cell: ({ address }) => address },
    { title: "Lag", kind: "number", cell: (member) => format.bytes(member.lag_bytes) },
  ];
  const summary = [
    `Epoch ${group.epoch}`,
    `${group.in_sync} of ${group.members.length} in sync, ${group.min_in_sync} needed`,
    group.etcd ? "etcd answers" : "etcd does not answer",
  ].join(" · ");
  const aside = html("span", { class: "muted" }, summary);
  return card("Replica group", aside, table(columns, group.members));
}
