"""A node's radio in scheduled slots: sends what fits in its slot, and queues the rest."""

import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Raw

from meshnode.fate import Fate
from meshnode.physics.channels.base import Channel, Path
from meshnode.physics.draws import Draws
from meshnode.physics.link import CLEAR, Condition, Link, Passage
from meshnode.physics.radio import Radio
from meshnode.plugins import find
from meshnode.roles.base import Outbox
from meshnode.wire.control import Conditions, Grant, Reply, pack
from meshnode.wire.frames import KIND_OF, encode
from meshnode.wire.records import FRAMES, LOSSES, Phase, packer
from meshnode.wire.setup import Setup

BODY, UPLINK = 0, 1
"""The network's two radios: the one that wearables have, and the one from sink to phone."""

_new = tuple.__new__  # a third of the time of a named tuple's own constructor
_pack_frame = packer(FRAMES).pack
_pack_loss = packer(LOSSES).pack


class Parcel(NamedTuple):
    """An encoded frame. Its id is (origin, made_step, serial)."""

    made_step: int
    serial: int
    to: int
    kind: int
    by_member: bool
    data: bytes


def radio_between(setup: Setup, one: int, other: int) -> int:
    return BODY if max(setup.places[one].wearer, setup.places[other].wearer) >= 0 else UPLINK


def open_channel(setup: Setup, one: int, other: int) -> Channel:
    """The channel between two nodes, the same in both directions."""
    air, radio = setup.air, radio_between(setup, one, other)
    near, far = sorted((setup.places[one], setup.places[other]))
    model, settings = air["links"].get(f"{near.name}/{far.name}", air["channel"])
    path = Path(
        name=f"{near.name}/{far.name}",
        positions=(near.position, far.position),
        same_body=near.wearer == far.wearer >= 0,
        activities=tuple(setup.classes),
        radio=Radio(**air["radios"][radio]),
        all_positions=frozenset(place.position for place in setup.places),
    )
    channel_class: type[Channel] = find("meshnode.physics.channels", "CHANNEL", model)
    return channel_class(channel_class.Settings(**settings), setup.seed, path)


def open_link(setup: Setup, sender: int, to: int) -> Link:
    return Link(
        Radio(**setup.air["radios"][radio_between(setup, sender, to)]),
        open_channel(setup, sender, to),
        Draws(setup.seed, f"{setup.places[sender].name}>{setup.places[to].name}"),
    )


class Logbook:
    """What one node's frames leave behind in a turn: journal rows, and mail for the receivers."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._frames = bytearray()
        self._losses = bytearray()
        self._mail: defaultdict[int, list[tuple[int, int, int, int, Raw]]] = defaultdict(list)

    @classmethod
    def unsent(cls, setup: Setup, number: int, step: int, queue: Iterable[Parcel]) -> bytes:
        """The rows that a node's queue would leave if the run ended now."""
        logbook = cls(number)
        for parcel in queue:
            radio = radio_between(setup, number, parcel.to)
            logbook.enter(step, parcel, radio, 0, Passage(Fate.RUN_ENDED))
        return bytes(logbook._frames)

    def enter(
        self, step: int, parcel: Parcel, radio: int, offset_us: int, passage: Passage
    ) -> None:
        made_step, serial, to, kind, by_member, data = parcel
        self._frames += _pack_frame(
            step, self._number, made_step, serial, to, kind, by_member, len(data),
            zlib.crc32(data), radio, offset_us, *passage,
        )  # fmt: skip
        if passage.copies:
            letter = (step, self._number, made_step, serial, Raw(data))
            self._mail[to] += (letter,) * passage.copies

    def enter_losses(
        self, step: int, parcel: Parcel, losses: Sequence[tuple[int, int, int]]
    ) -> None:
        for loss in losses:
            self._losses += _pack_loss(step, self._number, parcel.made_step, parcel.serial, *loss)

    def hand_over(self, reply: Reply) -> Reply:
        """Move the mail and the rows into `reply`."""
        if self._frames:
            reply.records["frames"], self._frames = bytes(self._frames), bytearray()
            while self._mail:
                to, letters = self._mail.popitem()
                reply.mail[to] = pack(letters)
        if self._losses:
            reply.records["losses"], self._losses = bytes(self._losses), bytearray()
        return reply


class Transceiver:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.queue: deque[Parcel] = deque()
        self._logbook = Logbook(setup.number)
        self._routes: dict[int, tuple[Link, int, int]] = {}
        self._slots_us: Sequence[tuple[int, int]] = setup.air["slots_us"]
        self._activities: dict[int, memoryview] = {}
        self._conditions: Conditions = {}
        self._step = -1
        self._serial = 0
        self._used_us = [0, 0]

    def tune(self, grant: Grant, by_member: bool) -> None:
        """Take up the state of the air for one turn."""
        self._start = grant.start
        self._in_window = grant.phase == Phase.WINDOW
        self._by_member = by_member
        for wearer, data in grant.activities.items():
            self._activities[wearer] = memoryview(data).cast("h")
        if grant.conditions != self._conditions:
            self._conditions = grant.conditions
            for to, (link, _, _) in self._routes.items():
                link.condition = self._condition(to)

    def send(self, step: int, frames: Outbox) -> bool | None:
        """Send the queue and then `frames`; return whether all of `frames` were acknowledged."""
        if step != self._step:
            self._step, self._serial, self._used_us = step, 0, [0, 0]
        queue, queues = self.queue, self._in_window  # nobody waits for a late report or beacon
        while queue and queues and self._transmit(step, queue[0]) is not None:
            queue.popleft()
        acked = True if frames else None
        for to, frame in frames:
            kind = KIND_OF[type(frame)]
            parcel = _new(Parcel, (step, self._serial, to, kind, self._by_member, encode(frame)))
            self._serial += 1
            result = None if queue and queues else self._transmit(step, parcel)
            if result is None:
                if queues and len(queue) < self.setup.air["queue_frames"]:
                    queue.append(parcel)
                else:
                    self._drop(step, parcel, Fate.QUEUE_FULL if queues else Fate.SLOT_OVER)
            if not result:
                acked = False
        return acked

    def collect(self) -> Reply:
        """The radio's part of the reply to this turn."""
        reply = self._logbook.hand_over(Reply({}, {}))
        if self.queue:
            reply.queued = Logbook.unsent(self.setup, self.setup.number, self._step, self.queue)
        return reply

    def _transmit(self, step: int, parcel: Parcel) -> bool | None:
        """Whether the frame was acknowledged, or None if the slot has no room left for it."""
        link, radio, wearer = self._routes.get(parcel.to) or self._open(parcel.to)
        slot_start_us, slot_us = self._slots_us[radio]
        used_us, plan = self._used_us[radio], link.plan(len(parcel.data))
        if plan.needed_us > slot_us - used_us:
            if plan.needed_us <= slot_us:
                return None
            self._drop(step, parcel, Fate.TOO_LONG)
            return False
        activity = self._activities[wearer][step - self._start] if wearer >= 0 else -1
        passage = link.carry(step, plan, activity, slot_us - used_us)
        self._used_us[radio] += passage.elapsed_us
        self._logbook.enter(step, parcel, radio, slot_start_us + used_us, passage)
        if link.losses:
            self._logbook.enter_losses(step, parcel, link.losses)
            link.losses.clear()
        return passage.acked

    def _drop(self, step: int, parcel: Parcel, fate: Fate) -> None:
        radio = radio_between(self.setup, self.setup.number, parcel.to)
        self._logbook.enter(step, parcel, radio, 0, Passage(fate))

    def _condition(self, to: int) -> Condition:
        fields = self._conditions.get(to)
        return Condition._make(fields) if fields else CLEAR

    def _open(self, to: int) -> tuple[Link, int, int]:
        setup = self.setup
        me, other = setup.places[setup.number], setup.places[to]
        radio = radio_between(setup, setup.number, to)
        link = open_link(setup, setup.number, to)
        link.condition = self._condition(to)
        self._routes[to] = link, radio, max(me.wearer, other.wearer)
        return self._routes[to]
