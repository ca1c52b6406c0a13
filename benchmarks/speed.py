"""Steps a second beside ns-3, mosaik and SimPy. Each round runs everything in turn."""

import statistics
from collections.abc import Callable
from functools import partial

from benchmarks.timing import ROOT, THREE_NODE, dsads, from_python, in_turn, peer, rate, spread

ROUNDS = 3
WARD = ROOT / "topology/ward.toml"


def command(
    steps: int, *flags: object, topology=THREE_NODE, **settings: object
) -> Callable[[], float]:
    return partial(rate, topology, steps, *flags, **settings)


def cases() -> list[tuple[str, Callable[[], float], str, float | None]]:
    """(name, measurement, the peer to compare with, the target as a multiple of it)."""
    policies = ("always", "gating", "periodic", "naive", "neural")
    real = dsads()
    return [
        ("ns-3", partial(peer, "ns3", 20_000), "ns-3", None),
        ("mosaik", partial(peer, "mosaik", 2000), "ns-3", None),
        ("SimPy", partial(peer, "simpy", 100_000), "ns-3", None),
        ("as shipped, 200,000 steps", command(200_000), "ns-3", 2),
        ("as shipped, from Python", partial(from_python, THREE_NODE, 200_000), "ns-3", 2),
        *([("on DSADS, 200,000 steps", command(200_000, **real), "ns-3", 2)] if real else []),
        ("as shipped, 3,600 steps", command(3600), "ns-3", None),
        *((name, command(50_000, **{"policy.name": name}), "ns-3", 1) for name in policies),
        (
            "gating, 20 % loss",
            command(50_000, **{"policy.name": "gating", "radio.loss": 0.2}),
            "mosaik",
            10,
        ),
        ("paper.toml", command(50_000, topology=ROOT / "topology/paper.toml"), "mosaik", 10),
        ("--window 1", command(1500, "--window", 1), "mosaik", None),
        ("a beacon at every step", command(1500, **{"network.beacon_period_s": 1}), "mosaik", 0.5),
        ("ns-3, 30 senders", partial(peer, "ns3", 400, 30), "ns-3, 30 senders", None),
        (
            "ward, slots",
            command(5000, topology=WARD, **{"radio.mac": "slots"}),
            "ns-3, 30 senders",
            2,
        ),
        (
            "ward, CSMA-CA",
            command(200, topology=WARD, **{"radio.mac": "csma"}),
            "ns-3, 30 senders",
            None,
        ),
    ]


def main() -> None:
    work = cases()
    rates = in_turn({name: measure for name, measure, *_ in work}, ROUNDS)
    for name, _, rival, target in work:
        ratio = statistics.median(rates[name]) / statistics.median(rates[rival])
        verdict = f", target {target}: {'met' if ratio >= target else 'MISSED'}" if target else ""
        print(f"{name:28}{spread(rates[name]):>30} steps/s  {ratio:6.2f} x {rival}{verdict}")


if __name__ == "__main__":
    main()
