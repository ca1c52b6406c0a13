"""A receiver's memory of the latest payload from each wearable."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from meshnode.policies.base import UNUSED, Arrival


class Latest:
    """Holds a payload of at most `width` bytes for `hold_s` steps after the one it came in."""

    def __init__(self, nodes: int, width: int, hold_s: int) -> None:
        self._hold_s = hold_s
        self._payloads = np.zeros((nodes, width), np.int8)
        self._steps = np.full(nodes, UNUSED, np.int32)

    def update(
        self, start: int, stop: int, arrivals: Sequence[Arrival]
    ) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
        """The payloads (wearables, steps, width), and when they came (steps, wearables).

        Where none is held, the step is `UNUSED` and the payload means nothing.
        """
        nodes, width = self._payloads.shape
        payloads, steps = self._payloads, self._steps
        newest = np.arange(nodes)[None].repeat(stop - start, axis=0)
        if arrivals:
            when, senders, _, bodies = zip(*arrivals, strict=True)
            new = np.array(bodies, f"S{width}").view(np.int8).reshape(-1, width)
            payloads = np.concatenate([payloads, new])
            steps = np.concatenate([steps, np.array(when, np.int32)])
            newest[steps[nodes:] - start, np.array(senders)] = np.arange(nodes, len(steps))
            np.maximum.accumulate(newest, out=newest)
        self._payloads, self._steps = payloads[newest[-1]], steps[newest[-1]]
        came = steps.take(newest)
        came[came < np.arange(start, stop)[:, None] - self._hold_s] = UNUSED
        return payloads.take(newest.T, axis=0), came
