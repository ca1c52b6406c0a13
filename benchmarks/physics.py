"""What the body channel costs in speed: `python -m benchmarks.physics`."""

import resource

from benchmarks.timing import THREE_NODE, launch, spread

STEPS, ROUNDS = 50_000, 11


def cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(model: str, steps: int) -> tuple[float, float]:
    """The seconds of stepping, and the CPU seconds of all processes, start-up included."""
    began_s = cpu_s()
    summary = launch(
        THREE_NODE, "--steps", steps, **{"channel.model": model, "policy.name": "always"}
    )
    return steps / summary["steps_per_s"], cpu_s() - began_s


def main() -> None:
    measure("body", 1)  # fills the cache
    rounds = [(measure("body", STEPS), measure("fixed", STEPS)) for _ in range(ROUNDS)]
    print("The body channel against a lossless one, sending everything (target: 15 % at most)")
    for index, name in enumerate(("stepping time", "CPU time")):
        more = [100 * (body[index] / fixed[index] - 1) for body, fixed in rounds]
        print(f"% more {name}: {spread(more, 1)}")


if __name__ == "__main__":
    main()
