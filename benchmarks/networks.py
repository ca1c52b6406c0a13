"""Steps a second of the networks that `speed` leaves out, in short and long runs, beside mosaik."""

import socket
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.timing import MESHNODE, ROOT, THREE_NODE, from_python, in_turn, peer, rate, spread

ROUNDS = 3
STORM = ROOT / "launch/storm.toml"


def on_three_hosts(steps: int) -> float:
    """Two of the hosts join over loopback, and so share the launcher's cores."""
    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as free:
        plan, port = Path(scratch, "plan.toml"), free.getsockname()[1]
        free.close()
        plan.write_text(f'address = "127.0.0.1:{port}"\nhosts = {{ a = ["wrist"], b = ["ankle"] }}')
        subprocess.run([*MESHNODE, "keys", plan], check=True, stdout=subprocess.DEVNULL)
        agents = [
            subprocess.Popen([*MESHNODE, "join", key], stdout=subprocess.DEVNULL)
            for key in Path(scratch, "plan-keys").glob("*.key")
        ]
        try:
            return rate(THREE_NODE, steps, "--hosts", plan)
        finally:
            for agent in agents:
                agent.terminate()
                agent.wait()


def network(name: str, **settings: object) -> tuple[Callable[[int], float], ...]:
    topology = ROOT / f"topology/{name}.toml"
    return partial(rate, topology, **settings), partial(from_python, topology, **settings)


NETWORKS = {  # the long run's steps; how to time a short run, and then a long one
    "five_node.toml": (50_000, *network("five_node")),
    "harvest.toml, seeker (target 5 x)": (12_000, *network("harvest")),
    "harvest.toml, budget (target 5 x)": (12_000, *network("harvest", **{"policy.name": "budget"})),
    "patch.toml": (12_000, *network("patch")),
    "stream.toml": (12_000, *network("stream")),
    "phone.toml, with its server": (3_000, *network("phone")),
    "three_node.toml, storm.toml": (
        20_000,
        lambda steps: rate(THREE_NODE, steps, "--chaos", STORM),
        lambda steps: from_python(THREE_NODE, steps, chaos=STORM),
    ),
    "three_node.toml, three hosts": (50_000, on_three_hosts, on_three_hosts),
}


def main() -> None:
    work = {"mosaik": partial(peer, "mosaik", 2000)}
    for name, (steps, short, long) in NETWORKS.items():
        work[f"{name}: {steps // 10:,} steps"] = partial(short, steps // 10)
        work[f"{name}: {steps:,} steps"] = partial(long, steps)
    print("Short runs are from the command line, and long ones, but for the last, from Python.")
    rates = in_turn(work, ROUNDS)
    for name, measured in rates.items():
        times = statistics.median(measured) / statistics.median(rates["mosaik"])
        print(f"{name:50}{spread(measured):>28} steps/s {times:6.1f} x mosaik")


if __name__ == "__main__":
    main()
