"""The running totals behind `summary.json`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from meshnode.coordinator.accounts import Accounts
from meshnode.coordinator.crew import Crew
from meshnode.coordinator.world import Health
from meshnode.fate import Fate
from meshnode.journal.headship import lifelong_draws_nw
from meshnode.journal.reader import Run
from meshnode.wire.frames import Kind
from meshnode.wire.records import BUFFER_OVERFLOW, STATES, Part, Records

_MEMBERS = (Part.MEMBER, Part.FALLBACK)
_COLUMNS = (*STATES, "harvested", "wasted")


class Tally:
    def __init__(self, crew: Crew, accounts: Accounts) -> None:
        self._crew, self._accounts, self._network = crew, accounts, crew.network
        nodes = len(self._network.nodes)
        self._energy_nj = np.zeros((len(_COLUMNS), nodes), np.int64)
        self._powered_s = [0] * nodes
        self._is_member = [False] * nodes
        self._fates = np.zeros(len(Fate), np.int64)
        self._counts: Counter[str] = Counter()
        self._day = self._network.new_day()

    def update(self, stop: int, tables: Mapping[str, Records]) -> None:
        """Count the steps up to `stop`, during which no node's health changed."""
        frames, counts, states = tables["frames"], self._counts, self._crew.world.states
        self._fates += np.bincount(frames["fate"], minlength=len(Fate))
        by_member = frames["by_member"]
        counts["member_frames"] += int(np.count_nonzero(by_member))
        counts["chances"] += int(np.count_nonzero(by_member & (frames["kind"] == Kind.STATUS)))
        counts["frames_on_air"] += int(frames["attempts"].sum() + frames["acks"].sum())
        counts["bytes_on_air"] += int(frames["air_bytes"].sum())
        if len(marks := tables["marks"]):
            counts[BUFFER_OVERFLOW] += int(marks["value"][marks["mark"] == 0].sum())
        ledger = tables["ledger"].reshape(-1, len(states))
        if not len(ledger):
            return
        self._network.job.scorer.update(tables)
        self._energy_nj += [ledger[f"{name}_nj"].sum(axis=0, dtype=np.int64) for name in _COLUMNS]
        if self._day:
            protocol = self._network.protocol
            running = np.array([state.health is Health.RUNNING for state in states[: protocol.hub]])
            whole = np.asarray(running.reshape(protocol.wearers, -1).all(axis=1))
            self._day.update(tables["steps"], ledger[:, : protocol.hub], whole)
        for node, state in enumerate(states):
            self._powered_s[node] += len(ledger) * state.powered
            if state.health is Health.RUNNING and self._is_member[node]:
                counts["chances"] += len(ledger)
        for step, node, _, part, _, _ in tables["parts"].tolist():
            if change := (part in _MEMBERS) - self._is_member[node]:
                counts["chances"] += change * (stop - step)
                self._is_member[node] = change > 0

    def summary(self) -> dict[str, Any]:
        """The keys that follow from the emulation alone, and the actors' pids. Flush first."""
        counts, states = self._counts, self._crew.world.states
        lives_s = self._projected_s()
        nodes = {
            node.name: self._node(node.number) | {"projected_lifetime_s": lives_s.get(node.name)}
            for node in self._network.nodes
        }
        emptied = [state.died_at or 0 for state in states if state.health is Health.EMPTY]
        chances = counts["chances"]
        return {
            **self._network.job.scorer.scores(),
            "member_frames": counts["member_frames"],
            "frames_saved": 1 - counts["member_frames"] / chances if chances else None,
            "frames_on_air": counts["frames_on_air"],
            "bytes_on_air": counts["bytes_on_air"],
            "frame_fates": {
                fate.name.lower(): int(self._fates[fate]) for fate in Fate if self._fates[fate]
            },
            BUFFER_OVERFLOW: counts[BUFFER_OVERFLOW],
            "lifetime_s": min(emptied, default=None),
            "projected_lifetime_s": min(lives_s.values(), default=None),
            **({"day_unseen": self._day.unseen()} if self._day else {}),
            "nodes": nodes,
        }

    def _node(self, number: int) -> dict[str, Any]:
        crew, accounts = self._crew, self._accounts
        node = self._network.nodes[number]
        energy_nj = dict(zip(_COLUMNS, self._energy_nj[:, number].tolist(), strict=True))
        load, supply_v = accounts.loads[number], node.hardware.supply_v
        return {
            "role": node.place.role,
            "pid": crew.fleet.processes[number].pid,
            "died_at": crew.world.states[number].died_at,
            "energy_uj": {state: energy_nj[state] / 1000 for state in STATES},
            "harvested_uj": energy_nj["harvested"] / 1000,
            "wasted_uj": energy_nj["wasted"] / 1000,
            "left_uj": accounts.level_nj[number] / 1000 if node.capacity_nj else None,
            "mean_current_ua": self._mean_nw(number) / supply_v / 1e3,
            "peak_current_ma": (load.peak_nw - load.compute_nw * (not energy_nj["compute"]))
            / supply_v
            / 1e6,
        }

    def _mean_nw(self, number: int) -> float:
        return int(self._energy_nj[: len(STATES), number].sum()) / max(self._powered_s[number], 1)

    def _projected_s(self) -> dict[str, int]:
        """By name, the life of each battery of which the run allows a projection."""
        nodes, on_battery = self._network.nodes, self._accounts.on_battery
        batteries = {n.name: n.battery for n in nodes if n.battery and on_battery[n.number]}
        draws_nw = lifelong_draws_nw(
            Run(self._crew.journal.folder),
            {node.name: self._mean_nw(node.number) for node in nodes},
            {node.name: self._powered_s[node.number] for node in nodes},
            batteries,
        )
        if self._day:
            factor = 0 if self._day.unseen() else self._day.factor()
            for node in nodes[: self._network.protocol.hub]:
                draws_nw[node.name] *= factor
        return {n: round(one.life_s(draws_nw[n])) for n, one in batteries.items() if draws_nw[n]}
