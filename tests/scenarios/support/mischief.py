"""The faults that the long test of a replica group draws on."""

import time
from contextlib import suppress

from harness import HarnessError
from support.replicas import hosts
from support.waiting import eventually


class Mischief:
    """Each fault returns while it still lasts, once the group has done what it must about it.

    `acknowledged` gives a count that grows whenever any member accepts a send.
    """

    def __init__(self, replicas, switch, dice, acknowledged):
        self._replicas = replicas
        self._switch = switch
        self._dice = dice
        self._acknowledged = acknowledged
        self._etcd_host = replicas.etcd.addresses[0].host
        self._leader = self._follower = self._other = None

    def strike(self, fault):
        self._leader = self._replicas.leader()
        self._follower, self._other = self._dice.sample(self._replicas.followers(), 2)
        fault(self)

    def mend(self):
        """Undoes every fault, in any order, and does not wait for the members."""
        steps = [self._switch.heal, self._revive_etcd]
        steps += [each.resume if each.running else each.start for each in self._replicas.members]
        self._dice.shuffle(steps)
        for step in steps:
            step()
            self._linger(0.05)

    def _revive_etcd(self):
        self._replicas.etcd.resume()
        self._replicas.etcd.spawn()

    def _linger(self, most_seconds):
        time.sleep(self._dice.uniform(0, most_seconds))

    def _expect_service(self):
        goal = self._acknowledged() + 5
        self._replicas.wait_for(lambda: self._acknowledged() >= goal, "sends to be accepted")
        self._linger(0.5)

    def _expect_successor(self):
        self._replicas.leader(other_than=self._leader)
        self._expect_service()

    def _cut(self, member, others):
        """In either direction, or both."""
        ends = self._dice.sample([[member.host], others], 2)
        self._switch.cut(*ends, one_way=self._dice.random() < 0.6)

    def _peers_of(self, member):
        return hosts(each for each in self._replicas.members if each is not member)

    def kill_leader(self):
        self._leader.kill()
        self._expect_successor()

    def kill_follower(self):
        self._follower.kill()
        self._expect_service()

    def bounce_leader(self):
        """It is back while the others are still deciding."""
        self._leader.kill()
        self._linger(0.1)

    def stop_leader(self):
        self._leader.stop()
        self._expect_successor()

    def hand_over(self):
        def attempt():
            """On a busy machine the heir may just have fallen behind."""
            with suppress(HarnessError):
                self._replicas.hand_over(heir)
                return True

        heir = self._dice.choice([None, self._follower])
        self._replicas.wait_for(attempt, "a hand-over")
        self._expect_service()

    def pause_leader(self):
        self._leader.pause()
        self._expect_successor()

    def pause_follower(self):
        self._follower.pause()
        self._expect_service()

    def power_off_leader(self):
        """Nothing answers at its address, not even with a refusal."""
        self._switch.cut([self._leader.host], self._switch.hosts)
        self._linger(0.1)
        self._leader.kill()
        self._expect_successor()

    def isolate_leader(self):
        """Clients still reach it."""
        self._cut(self._leader, [*self._peers_of(self._leader), self._etcd_host])
        self._expect_successor()

    def cut_leader_from_peers(self):
        """It keeps its lease, so it must give way of its own accord."""
        self._cut(self._leader, self._peers_of(self._leader))
        self._expect_successor()

    def cut_leader_from_etcd(self):
        self._cut(self._leader, [self._etcd_host])
        self._linger(4)
        self._expect_service()

    def cut_follower(self):
        choices = [[self._leader.host], [*self._peers_of(self._follower), self._etcd_host]]
        self._cut(self._follower, self._dice.choice(choices))
        self._expect_service()

    def wipe_follower(self):
        self._follower.kill()
        self._follower.wipe()
        self._linger(0.5)

    def lose_etcd(self):
        self._dice.choice([self._replicas.etcd.kill, self._replicas.etcd.pause])()
        self._linger(4)
        self._expect_service()

    def kill_two_leaders(self):
        """The second dies with an epoch in which it may have written nothing, or only alone."""
        self._cut(self._leader, [self._follower.host])
        self._linger(0.2)
        self._leader.kill()
        self._switch.heal()
        gone = (None, self._leader.member_name)
        eventually(lambda: self._replicas.charter().leader not in gone, "a claim")
        self._linger(0.1)
        self._replicas.leader(accepting=False).kill()
        self._linger(0.5)

    def kill_all(self):
        self._cut(self._leader, [self._follower.host])
        self._linger(0.2)
        for member in self._dice.sample(self._replicas.members, 3):
            member.kill()

    def kill_leader_without_etcd(self):
        self._dice.choice([self._replicas.etcd.kill, self._replicas.etcd.pause])()
        self._linger(1)
        self._leader.kill()
        self._linger(2)

    def kill_leader_during_a_copy(self):
        self.wipe_follower()
        self._follower.start()
        self._linger(0.8)
        self._leader.kill()
        self._expect_successor()

    def kill_leader_with_a_follower_behind(self):
        self._follower.pause()
        self._linger(3)
        self._leader.kill()
        self._follower.resume()
        self._expect_successor()

    def pause_leader_and_cut_follower(self):
        self._cut(self._follower, [*self._peers_of(self._follower), self._etcd_host])
        self._linger(2.5)
        self._leader.pause()
        self._linger(4)


KINDS = {
    "kill": [Mischief.kill_leader, Mischief.kill_follower, Mischief.bounce_leader],
    "hand-over": [Mischief.hand_over, Mischief.stop_leader],
    "pause": [Mischief.pause_leader, Mischief.pause_follower],
    "isolation": [Mischief.isolate_leader, Mischief.power_off_leader],
    "partition": [
        Mischief.cut_leader_from_peers,
        Mischief.cut_leader_from_etcd,
        Mischief.cut_follower,
    ],
    "wipe": [Mischief.wipe_follower, Mischief.kill_leader_during_a_copy],
    "etcd": [Mischief.lose_etcd, Mischief.kill_leader_without_etcd],
    "two at once": [
        Mischief.kill_two_leaders,
        Mischief.kill_all,
        Mischief.kill_leader_with_a_follower_behind,
        Mischief.pause_leader_and_cut_follower,
    ],
}


def draw_faults(dice):
    """Without end, each kind once in every eight."""
    while True:
        for kind in dice.sample(list(KINDS), len(KINDS)):
            yield dice.choice(KINDS[kind])
