"""The coordinator's side of medium access."""

from collections.abc import Mapping
from typing import ClassVar

from meshnode.errors import InputError
from meshnode.physics.meter import STEP_US
from meshnode.physics.radio import Radio
from meshnode.wire.control import Grant, Reply
from meshnode.wire.setup import Setup

_BEACON_US, _BEACONS_MAX_US = 20_000, 250_000
_BEACON_BYTES = 16
"""Of a beacon or a status: without feedback, and with the numbers of a long run."""


class Medium:
    """Where senders cannot disturb each other, each works out its own frames' fates."""

    transceiver: ClassVar[str] = "meshnode.actor.transceiver:Transceiver"
    """The actors' side, as `module:Class`."""

    max_window: ClassVar[int | None] = None

    @classmethod
    def check(cls, radio: Radio, wearables: int) -> None:
        """Raise InputError if this MAC cannot serve these wearables with their radio."""
        sizes = radio.fragments(_BEACON_BYTES)
        sending_us = sum(radio.airtime_us(size) + radio.gap_us for size in sizes)
        beacon_us = sending_us + len(sizes) * (radio.turnaround_us + radio.ack_us)
        status_us = sending_us + len(sizes) * radio.ack_timeout_us
        room = min(
            cls.slot_us(wearables, wearables)[1] // beacon_us,
            cls.slot_us(0, wearables)[1] * wearables // status_us,
        )
        if room < wearables:
            raise InputError(
                f"{radio.name} has time for the beacons of {room} wearables, not {wearables}; "
                "use fewer, or a faster radio"
            )

    @classmethod
    def slot_us(cls, number: int, wearables: int) -> tuple[int, int]:
        """A node's slot on the wearables' radio, as (start, length) in a step.

        The hub has the first, for its beacons, and the wearables share the rest evenly.
        """
        hub_us = min(_BEACON_US * wearables, _BEACONS_MAX_US)
        each_us = (STEP_US - hub_us) // wearables
        return (hub_us + number * each_us, each_us) if number < wearables else (0, hub_us)

    def __init__(self, setup: Setup) -> None:
        """`setup` is the first wearable's, for the places, radios and channels."""
        self.acked: dict[int, bool | None] = {}
        """By node, the `Grant.acked` of its next window."""

    def resolve(self, grants: Mapping[int, Grant], replies: Mapping[int, Reply]) -> None:
        """Turn the `offers` in one rank's replies into their `mail` and `records`."""
