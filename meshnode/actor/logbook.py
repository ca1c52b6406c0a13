"""What a node's frames leave behind: journal rows, and mail for the receivers."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Raw

from meshnode.actor.air import radio_between
from meshnode.fate import Fate
from meshnode.physics.link import Passage
from meshnode.wire.control import Reply, pack
from meshnode.wire.records import FRAMES, LOSSES, packer
from meshnode.wire.setup import Setup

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


class Logbook:
    """One node's, for one turn at a time."""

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
