"""The clock: cuts time into windows, and between them lets faults strike and batteries die."""

import time
from collections.abc import Collection, Iterable, Iterator

from meshnode.config.fields import MAX_STEPS
from meshnode.coordinator.accounts import Accounts
from meshnode.coordinator.books import Books
from meshnode.coordinator.crew import Crew
from meshnode.coordinator.nemesis import Nemesis
from meshnode.coordinator.script import Script
from meshnode.coordinator.timeline import Order
from meshnode.coordinator.turns import Crash, Turns
from meshnode.coordinator.world import Health
from meshnode.fate import Fate
from meshnode.wire.records import FaultKind

_COMMIT_EVERY_S = 0.1
"""Of wall time: a window that ends this long after the last commit waits for no others."""


class Engine:
    def __init__(
        self,
        crew: Crew,
        orders: Iterator[Order],
        crashes: Collection[Crash],
        window: int,
        steps: int,
    ) -> None:
        """Starts the actors. No window is longer than `window`, or goes past `steps`."""
        self.crew = crew
        self.step = 0
        """The first step that has not been run."""
        self.accounts = Accounts(crew.network, crew.start())
        self.nemesis = Nemesis(orders, crew, self.accounts)
        self._script = Script(crew, window, steps)
        self.books = Books(crew, self.accounts, self._script)
        self._turns = Turns(crew, crashes, self._before_crash)
        self._states, self._hub = crew.world.states, crew.network.protocol.hub
        self._period_s = crew.network.protocol.beacon_period_s
        self._longest = self._turns.medium.max_window or MAX_STEPS
        self._crashes = crashes
        self._next_fault = self._calm_until = 0
        self._commit_due_s = 0.0

    def open_step(self) -> None:
        """Apply the faults and deaths that come at the start of the next step."""
        crew, step, states = self.crew, self.step, self._states
        if step < self._calm_until:
            return
        self.books.commit()
        last_process = crew.fleet.processes[len(states) - 1]
        for node, state in enumerate(states):
            if state.health is Health.CRASHED and step % self._period_s == 0:
                crew.book(step, node, FaultKind.KILL, planned=False)
                crew.power_off(node, step, Health.KILLED)
        self.nemesis.strike(step)
        for node, state in enumerate(states):
            if state.powered and not self.accounts.affordable_steps(node):
                crew.book(step, node, FaultKind.BATTERY_EMPTY)
                crew.power_off(node, step, Health.EMPTY)
        if last_process is not crew.fleet.processes[len(states) - 1]:
            self.books.holdings.forget()
        self._next_fault = self.nemesis.next_step
        self._calm_until = min(self._upsets())

    def read_ahead(self, nodes: Iterable[int]) -> None:
        """Have the wearables among `nodes` work through what follows the latest window."""
        for node in nodes:
            if node < self._hub and self._states[node].sensed_until <= self._stop:
                self._script.sense(node, self._stop + 1, self._next_fault)

    def run_window(self, limit: int, overlap: bool) -> None:
        """Run the next window, which ends by `limit`.

        With `overlap`, a wearable that has had its turn reads ahead during the later turns.
        """
        start, script = self.step, self._script
        block_end = script.block_end(start)
        stop = self._stop = min(
            limit, block_end, start + self._longest, self._next_beacon(), self._calm_until
        )
        for node in range(self._hub):
            if self._states[node].sensed_until < stop:
                script.sense(node, stop, self._next_fault)
        replies, frames = self._turns.run(
            start,
            stop,
            self.accounts.level_nj,
            script.activities(start, stop),
            self.read_ahead if overlap else None,
        )
        own_rows = self.crew.records["ledger"]
        own_rows[:] = [self.accounts.settle(start, stop, self._states, frames, replies, own_rows)]
        self.books.enter(stop, {node: reply.extra for node, reply in replies.items()})
        self.step = stop
        # A service acts on each window before the next.
        if stop == block_end or self.crew.services or time.monotonic() >= self._commit_due_s:
            self.books.commit()
            self._commit_due_s = time.monotonic() + _COMMIT_EVERY_S

    def close(self) -> None:
        """Commit the rest, and what came after the last window: deaths, and frames still queued."""
        self.books.commit()
        for node in range(len(self._states)):
            self.crew.drop_queue(node, self.step, Fate.RUN_ENDED)
        self.books.enter(self.step, {})
        self.books.commit()

    def _next_beacon(self) -> int:
        return self.step - self.step % self._period_s + self._period_s

    def _upsets(self) -> Iterator[int]:
        """The later steps at whose start a node's health may change."""
        yield self._next_fault
        yield from (step for step, _, _ in self._crashes if step > self.step)
        for node, state in enumerate(self._states):
            if state.powered:
                yield self.step + self.accounts.affordable_steps(node)
            if state.health is Health.CRASHED:
                yield self._next_beacon()

    def _before_crash(self) -> None:
        self.books.commit()
        self._calm_until = min(self._calm_until, self._next_beacon())
