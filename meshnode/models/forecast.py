"""Predicting a wearable's features from the last that it sent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from meshnode.models.arrays import Arrays
from meshnode.models.dense import Dense

_LOWEST, _HIGHEST = np.array(-127.0), np.array(127.0)


class Forecast:
    """A network that predicts the change in one step, to be fed with its own predictions."""

    def __init__(self, arrays: Arrays) -> None:
        self._network = Dense(arrays)
        self.cycles = self._network.cycles

    def __call__(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """The features one step after each of `rows`, or after just one, as whole numbers."""
        moved = self._network.evidence(rows)
        moved += rows
        np.maximum(moved, _LOWEST, out=moved)
        np.minimum(moved, _HIGHEST, out=moved)
        return moved
