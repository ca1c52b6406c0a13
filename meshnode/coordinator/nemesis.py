"""Carrying out a chaos plan."""

import dataclasses
import heapq
import itertools
from collections.abc import Iterator

from meshnode.config.chaos import ON_LINKS, ON_SENSORS, UNDOING, ChaosPlan
from meshnode.config.fields import MAX_STEPS
from meshnode.coordinator.accounts import Accounts
from meshnode.coordinator.crew import Crew
from meshnode.coordinator.timeline import ROLES, Order
from meshnode.coordinator.world import Effect, Health
from meshnode.roles.base import Rank
from meshnode.wire.records import NOBODY, FaultKind

_UNDONE_BY = {FaultKind.KILL: FaultKind.RESTART, FaultKind.HANG: FaultKind.RESUME}
_OF_PROCESSES = (*_UNDONE_BY, *_UNDONE_BY.values())


class Nemesis:
    def __init__(self, orders: Iterator[Order], crew: Crew, accounts: Accounts) -> None:
        self._orders = orders
        self._next = next(orders, None)
        self._crew = crew
        self._accounts = accounts
        self._numbers = itertools.count()
        self._undoings: list[tuple[int, int, FaultKind, list[int]]] = []
        self._down_by: dict[int, int] = {}
        """By node, the number of the fault that killed or hung it."""

    @property
    def next_step(self) -> int:
        """When something next happens."""
        ordered = self._next.step if self._next else MAX_STEPS
        return min(ordered, self._undoings[0][0]) if self._undoings else ordered

    def may_revive(self, plan: ChaosPlan) -> bool:
        """Whether a node that is now dead may yet be restarted."""
        orders_restarts = any(fault.kind == "restart" for fault in (*plan.faults, *plan.random))
        undoes_a_kill = any(kind == FaultKind.KILL for _, _, kind, _ in self._undoings)
        return undoes_a_kill or (orders_restarts and self._next is not None)

    def strike(self, step: int) -> None:
        """Undo the faults that end at `step`, and then inflict those that begin."""
        while self._undoings and self._undoings[0][0] == step:
            _, number, kind, victims = heapq.heappop(self._undoings)
            if kind not in _UNDONE_BY:
                self._heal(step, victims, number)
                continue
            for node in victims:
                if self._down_by.get(node) == number:
                    self._signal(step, node, _UNDONE_BY[kind], number)
        while self._next and self._next.step == step:
            self._inflict(self._next)
            self._next = next(self._orders, None)

    def _inflict(self, order: Order) -> None:
        step, kind, number = order.step, FaultKind[order.fault.kind.upper()], next(self._numbers)
        victims = self._victims(order)
        if not victims:
            self._crew.journal.event("fault_skipped", step=step, kind=order.fault.kind)
        elif kind in _OF_PROCESSES:
            for node in victims:
                self._signal(step, node, kind, number)
        elif kind == FaultKind.HEAL:
            self._heal(step, victims)
        else:
            amount = order.fault.amount if order.fault.kind in (*ON_LINKS, "drain") else 0.0
            for node in victims:
                self._crew.book(step, node, kind, number=number, amount=amount)
                self._tell_service(step, node, kind)
                if kind == FaultKind.DRAIN:
                    self._accounts.drain(node, amount)
            if kind != FaultKind.DRAIN:
                self._crew.world.effects.append(
                    Effect(kind, number, step, frozenset(victims), amount)
                )
        if order.duration_s:
            heapq.heappush(self._undoings, (step + order.duration_s, number, kind, victims))

    def _signal(self, step: int, node: int, kind: FaultKind, number: int) -> None:
        """Kill, restart, hang or resume, if the node's state allows. Booked before it is done."""
        crew, states = self._crew, self._crew.world.states
        if node >= len(states):
            self._signal_service(step, node, kind, number)
            return
        state = states[node]
        if kind == FaultKind.RESTART and state.powered:
            self._signal(step, node, FaultKind.KILL, number)
        allowed = {
            FaultKind.KILL: state.powered,
            FaultKind.RESTART: state.health is Health.KILLED,
            FaultKind.HANG: state.health is Health.RUNNING,
            FaultKind.RESUME: state.health is Health.HUNG,
        }
        if not allowed[kind]:
            return
        self._book_signal(step, node, kind, number)
        if kind == FaultKind.KILL:
            crew.power_off(node, step, Health.KILLED)
        elif kind == FaultKind.RESTART:
            crew.restart(node, step)
        elif kind == FaultKind.HANG:
            crew.fleet.processes[node].pause()
            state.health = Health.HUNG
        else:
            crew.fleet.processes[node].resume()
            state.health, state.sensed_until = Health.RUNNING, step

    def _signal_service(self, step: int, node: int, kind: FaultKind, number: int) -> None:
        for action in (FaultKind.KILL, kind):
            if (action == FaultKind.KILL) != (node in self._down_by):
                self._book_signal(step, node, action, number)
                self._tell_service(step, node, action)

    def _book_signal(self, step: int, node: int, kind: FaultKind, number: int) -> None:
        if kind in _UNDONE_BY:
            self._down_by[node] = number
        else:
            number = self._down_by.pop(node, number)
        self._crew.book(step, node, kind, number=number)

    def _heal(self, step: int, nodes: list[int], number: int | None = None) -> None:
        """End what is in force on these nodes: everything, or the one fault `number`."""
        world, lasting = self._crew.world, []
        for effect in world.effects:
            healed = effect.nodes.intersection(nodes) if number in (None, effect.number) else ()
            if effect.nodes.difference(healed):
                lasting.append(dataclasses.replace(effect, nodes=effect.nodes.difference(healed)))
            for node in sorted(healed):
                self._crew.book(step, node, FaultKind.HEAL, number=effect.number)
        cut = {node for effect in world.effects for node in effect.nodes}
        world.effects = lasting
        for node in sorted(cut.difference(*(effect.nodes for effect in lasting))):
            self._tell_service(step, node, FaultKind.HEAL)

    def _tell_service(self, step: int, node: int, kind: FaultKind) -> None:
        index = node - len(self._crew.world.states)
        if 0 <= index < len(self._crew.services):
            self._crew.services[index].fault(step, kind)

    def _victims(self, order: Order) -> list[int]:
        fault, names = order.fault, self._crew.names
        if not fault.target and fault.kind not in UNDOING:
            return [NOBODY]
        if not fault.target:
            return (
                [*range(len(names)), NOBODY] if fault.kind == "heal" else self._downed(fault.kind)
            )
        hosts = {node.place.role: node.number for node in self._crew.network.nodes}
        victims: list[int] = []
        for target in fault.target:
            if target in ROLES:
                candidates = [n for n in self._playing(target, fault.kind) if n not in victims]
                victims += candidates[int(order.luck * len(candidates)) :][:1]
            else:
                victims.append(names.index(target) if target in names else hosts[target])
        return sorted(set(victims))

    def _downed(self, kind: str) -> list[int]:
        """Those whom a `restart` or a `resume` with no target brings back."""
        states = self._crew.world.states
        hung = {node for node, state in enumerate(states) if state.health is Health.HUNG}
        return sorted(node for node in self._down_by if (node in hung) == (kind == "resume"))

    def _playing(self, role: str, kind: str) -> list[int]:
        """The nodes that a role stands for now, among those that this kind of fault can hit."""
        network, world = self._crew.network, self._crew.world
        nodes = self._downed(kind) if kind == "resume" else world.running()
        if role != "any" or kind in ON_SENSORS:
            nodes = [node for node in nodes if node < network.protocol.hub]
        if kind == "drain":
            nodes = [node for node in nodes if network.nodes[node].capacity_nj]
        if role == "head":
            return [
                n for n in nodes if world.states[n].rank == Rank.HEAD and n in world.heads.values()
            ]
        if role == "member":
            return [node for node in nodes if world.states[node].rank == Rank.MEMBER]
        return nodes
