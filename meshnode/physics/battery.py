"""A cell behind a regulator, as a store of energy."""

import math
from dataclasses import dataclass
from typing import Self

MONTH_S = 30 * 86_400


@dataclass(frozen=True)
class Battery:
    capacity_nj: int
    """What can be drawn from it."""
    leak_nw: int = 0
    overhead: float = 0.0
    """What the regulator loses, as a share of what it delivers."""

    @classmethod
    def of(
        cls,
        rated_mah: float,
        voltage_v: float,
        usable_fraction: float = 1.0,
        self_discharge_per_month: float = 0.0,
        regulator_efficiency: float = 1.0,
    ) -> Self:
        rated_nj = rated_mah * 3.6 * voltage_v * 1e9
        return cls(
            round(rated_nj * usable_fraction),
            round(rated_nj * self_discharge_per_month / MONTH_S),
            1 / regulator_efficiency - 1,
        )

    def drain_nw(self, load_nw: float) -> float:
        """How fast it empties under a load."""
        return load_nw * (1 + self.overhead) + self.leak_nw

    def life_s(self, load_nw: float) -> float:
        """How long it lasts under a load."""
        return self.capacity_nj / self.drain_nw(load_nw)

    def load_nw(self, life_s: float) -> float:
        """The load under which it lasts so long."""
        return (self.capacity_nj / life_s - self.leak_nw) / (1 + self.overhead)

    def peak_nj(self, load_nw: int) -> int:
        """The most that a step under this load can take from it."""
        return math.ceil(self.drain_nw(load_nw))
