"""Unslotted CSMA-CA: in each step the members contend, and then the heads.

The coordinator stands in for the wearables' radios, and so holds their queues.
"""

import functools
from collections import defaultdict
from collections.abc import Mapping

from meshnode.actor.air import BODY, open_channel, open_link
from meshnode.actor.logbook import Logbook, Parcel
from meshnode.coordinator.media.base import Medium
from meshnode.errors import InputError
from meshnode.fate import Fate
from meshnode.physics import csma
from meshnode.physics.channels.base import Channel
from meshnode.physics.draws import Draws
from meshnode.physics.link import CLEAR, Condition, Link, Passage
from meshnode.physics.meter import STEP_US
from meshnode.physics.radio import Radio
from meshnode.roles.base import Rank
from meshnode.wire.control import Grant, Reply
from meshnode.wire.records import STARTS, packer
from meshnode.wire.setup import Setup

_MEMBERS_SHARE = 0.75
"""Of a step, at most, so that a flood of their frames cannot silence the heads."""
_SPREAD_US = 10_000
"""For each wearable in the network, unless `radio.spread_ms` is given."""
_FIRST_BACKOFF_US = csma.BACKOFF_US << csma.BACKOFF_EXPONENTS[0]
_pack_start = packer(STARTS).pack


class Contention(Medium):
    transceiver = "meshnode.actor.contender:Contender"
    max_window = 1

    @classmethod
    def check(cls, radio: Radio, wearables: int) -> None:
        super().check(radio, wearables)
        if not radio.is_802_15_4:
            raise InputError(
                f"csma is the MAC of IEEE 802.15.4, which {radio.name} is not; "
                'set radio.name = "xbee_s2c" or radio.mac = "slots"'
            )

    @classmethod
    def slot_us(cls, number: int, wearables: int) -> tuple[int, int]:
        """Only the exchange at a beacon has slots: the wearables' first, and then the hub's."""
        _, hub_us = super().slot_us(wearables, wearables)
        each_us = hub_us // wearables
        return (number * each_us, each_us) if number < wearables else (hub_us, hub_us)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._setup, self._radio = setup, Radio(**setup.air["radios"][BODY])
        self._size = setup.protocol["group_size"]
        self._hub = self._size * setup.protocol["wearers"]
        spread_ms = setup.air["spread_ms"]
        self._spread_us = _SPREAD_US * self._hub if spread_ms is None else round(1000 * spread_ms)
        self._spreads = [Draws(setup.seed, f"{place.name}/spread") for place in setup.places]
        self._link = functools.cache(functools.partial(open_link, setup))
        self._channel = functools.cache(functools.partial(open_channel, setup))
        self._queues: defaultdict[int, list[Parcel]] = defaultdict(list)
        self._step = -1

    def resolve(self, grants: Mapping[int, Grant], replies: Mapping[int, Reply]) -> None:
        if not replies:
            return
        first = min(replies)
        if grants[first].start != self._step:
            self._open_step(grants[first].start)
        rank = replies[first].rank
        for node, reply in replies.items():
            self._listened(node, reply)
        if rank >= Rank.SINK:
            return
        shared = rank == Rank.MEMBER and self._setup.protocol["rotation"] != "host"
        period_us = int((STEP_US - self._quiet_us) * (_MEMBERS_SHARE if shared else 1))
        self._contend(grants, replies, period_us)

    def _open_step(self, step: int) -> None:
        beacon = step % self._setup.protocol["beacon_period_s"] == 0
        self._step = step
        self._opens_us = self._quiet_us = 2 * self.slot_us(self._hub, self._hub)[1] * beacon
        self._booked_us: defaultdict[int, int] = defaultdict(int)
        self._activities: dict[int, int] = {}

    def _listened(self, node: int, reply: Reply) -> None:
        """With no slots, a receiver is awake until the channel falls quiet: book that as guards."""
        if not reply.slots or node > self._hub:
            return
        idle_us = self._quiet_us - self._opens_us - self._booked_us[node]
        reply.slots = max(1, round(idle_us / self._radio.guard_us))

    def _contend(
        self, grants: Mapping[int, Grant], replies: Mapping[int, Reply], period_us: int
    ) -> None:
        spread_us, offers = min(self._spread_us, period_us // 2), []
        for node, reply in replies.items():
            booted, parcels = reply.offers
            if booted:
                self._queues[node].clear()
            self._queues[node] += map(Parcel._make, parcels)
            for wearer, data in grants[node].activities.items():
                self._activities[wearer] = memoryview(data).cast("h")[0]
            ready_us = self._quiet_us + int(self._spreads[node].next(self._step) * spread_us)
            offers += [self._offer(node, one, grants[node], ready_us) for one in self._queues[node]]
        seed = f"{self._setup.seed}/{self._step}/{min(replies)}"
        outcomes = csma.resolve(
            offers, self._radio, seed, self._quiet_us + period_us, self._power_mw
        )
        ends_us = [outcome.end_us for outcome in outcomes]
        self._quiet_us = max(self._quiet_us + spread_us + _FIRST_BACKOFF_US, *ends_us, 0)
        by_sender = defaultdict(list)
        for offer, outcome in zip(offers, outcomes, strict=True):
            by_sender[offer.sender].append((offer, outcome))
        for node, reply in replies.items():
            self._settle(node, reply, by_sender[node])

    def _offer(self, node: int, parcel: Parcel, grant: Grant, ready_us: int) -> csma.Offer:
        link = self._link(node, parcel.to)
        condition = grant.conditions.get(parcel.to)
        link.condition = Condition._make(condition) if condition else CLEAR
        activity = self._activities[node // self._size]
        alone = functools.partial(link.attempt, self._step, activity)
        return csma.Offer(node, parcel.to, self._radio.fragments(len(parcel.data)), ready_us, alone)

    def _power_mw(self, sender: int, listener: int) -> float:
        size, (one, other) = self._size, sorted((sender, listener))
        channel: Channel
        if other < self._hub and one // size != other // size:
            channel, activity = self._channel(one % size, size + other % size), -1  # any two people
        else:
            channel, activity = self._channel(one, other), self._activities.get(one // size, -1)
        return float(10 ** (channel.received_dbm(self._step, activity) / 10))

    def _settle(
        self, node: int, reply: Reply, results: list[tuple[csma.Offer, csma.Outcome]]
    ) -> None:
        """Journal a sender's frames, and keep in its queue those that it never began."""
        step, logbook, starts = self._step, Logbook(node), bytearray()
        waiting: list[Parcel] = []
        acked = []
        for parcel, (offer, outcome) in zip(self._queues[node], results, strict=True):
            if parcel.made_step == step:
                acked.append(outcome.fate == Fate.DELIVERED)
            if outcome.listen_us:
                passage = _passage(self._link(node, parcel.to), step, offer, outcome)
                logbook.enter(step, parcel, BODY, outcome.begin_us, passage)
                self._booked_us[parcel.to] += passage.hear_us + passage.ack_us
                for fragment, number, start_us, fate in outcome.attempts:
                    starts += _pack_start(step, node, parcel.made_step, parcel.serial, start_us)
                    if fate:
                        logbook.enter_losses(step, parcel, [(fragment, number, fate)])
            elif len(waiting) < self._setup.air["queue_frames"]:
                waiting.append(parcel)
            else:
                logbook.enter(step, parcel, BODY, 0, Passage(Fate.QUEUE_FULL))
        self._queues[node], self.acked[node] = waiting, all(acked) if acked else None
        logbook.hand_over(reply)
        reply.records["starts"] = bytes(starts)
        reply.queued = Logbook.unsent(self._setup, node, step, waiting) if waiting else b""


def _passage(link: Link, step: int, offer: csma.Offer, outcome: csma.Outcome) -> Passage:
    radio, sizes = link.radio, [offer.fragments[one.fragment] for one in outcome.attempts]
    heard = [one.fragment for one in outcome.attempts if one.fate in csma.HEARD]
    copies = link.copies(step, heard.count(len(offer.fragments) - 1))
    transmit_us = sum(map(radio.airtime_us, sizes))
    return Passage(
        Fate.DELIVERED if copies else outcome.fate,
        copies,
        outcome.fate == Fate.DELIVERED,
        len(offer.fragments),
        len(sizes),
        len(heard),
        sum(sizes) + len(heard) * radio.ack_bytes,
        transmit_us,
        outcome.listen_us,
        0 if link.condition.blocked else transmit_us + len(heard) * radio.turnaround_us,
        len(heard) * radio.ack_us,
        outcome.end_us - outcome.begin_us,
    )


MEDIUM = Contention
