"""What the benchmarks share: running the command and the peers, and printing a spread."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import meshnode

ROOT = Path(__file__).parent.parent
THREE_NODE = ROOT / "topology/three_node.toml"
MESHNODE = (sys.executable, "-m", "meshnode")


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, with the least and the greatest."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def seconds(call: Callable[[], object]) -> float:
    began_s = time.perf_counter()
    call()
    return time.perf_counter() - began_s


def in_turn(work: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Each round measures everything, so that the machine's drift falls on all alike."""
    results: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):
        for name, measure in work.items():
            results[name].append(measure())
    return results


def command(*words: object, status: int = 0, **options: Any) -> None:
    """Run `meshnode`, which must end with this status, and drop what it prints."""
    done = subprocess.run(
        [*MESHNODE, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
    )
    if done.returncode != status:
        raise SystemExit(f"meshnode {words[0]}: {done.stderr.decode()}")


def as_flags(settings: dict[str, Any]) -> list[str]:
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def launch(topology: Path, *flags: object, **settings: Any) -> dict[str, Any]:
    """The summary of one `meshnode launch`, whose folder is then deleted."""
    with tempfile.TemporaryDirectory() as out:
        words = ["launch", topology, *flags, *as_flags(settings), "--json", "--out", out]
        return json.loads(subprocess.check_output([*MESHNODE, *map(str, words)]))


def rate(topology: Path, steps: int, *flags: object, **settings: Any) -> float:
    """The steps a second of one `meshnode launch`."""
    return launch(topology, "--steps", steps, *flags, **settings)["steps_per_s"]


def from_python(topology: Path, steps: int, chaos: Path | None = None, **settings: Any) -> float:
    """The same, of `meshnode.launch`."""
    with tempfile.TemporaryDirectory() as out:
        run = meshnode.launch(topology, steps=steps, set=settings, chaos=chaos, out=out)
        return run.summary["steps_per_s"]


def peer(name: str, steps: int, nodes: int = 3) -> float:
    """The steps a second of `ns3`, `mosaik` or `simpy` on the bare star."""
    script = next((ROOT / "benchmarks/peers").glob(f"{name}_star.[ps][yh]"))
    runner = "bash" if script.suffix == ".sh" else sys.executable
    output = subprocess.check_output([runner, script, "--steps", str(steps), "--nodes", str(nodes)])
    return float(output.split()[-1])


def recordings(name: str) -> Path | None:
    """A file or folder of real data, if MESHNODE_TEST_DATA names a folder that has it."""
    path = Path(os.environ.get("MESHNODE_TEST_DATA", ""), name)
    return path.resolve() if path.exists() else None


def dsads() -> dict[str, Any] | None:
    """The keys for a run on DSADS, if it is there."""
    path = recordings("dsads.zip")
    return {"data.dataset": "dsads", "data.path": path} if path else None
