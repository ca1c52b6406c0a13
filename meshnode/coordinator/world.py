"""What only the coordinator knows: who is alive, who listens, and which faults are in force."""

from dataclasses import dataclass
from enum import Enum, auto

from meshnode.coordinator.network import Network
from meshnode.fate import Fate
from meshnode.physics.link import CLEAR, Condition
from meshnode.wire.control import Conditions
from meshnode.wire.records import NOBODY, FaultKind


class Health(Enum):
    RUNNING = auto()
    HUNG = auto()
    """Stopped by the plan. Its radio still acknowledges."""
    CRASHED = auto()
    """Failed unplanned: as if hung, until the next beacon."""
    KILLED = auto()
    EMPTY = auto()


@dataclass
class NodeState:
    """As of the node's last reply."""

    health: Health = Health.RUNNING
    rank: int = 0
    slots: int = 0
    asleep: bool = False
    saved: bytes | None = None
    queued: bytes = b""
    sensed_until: int = 0
    died_at: int | None = None

    @property
    def powered(self) -> bool:
        return self.health is not Health.KILLED and self.health is not Health.EMPTY


@dataclass(frozen=True)
class Effect:
    """A fault of links or sensors, while it lasts."""

    kind: FaultKind
    number: int
    start: int
    nodes: frozenset[int]
    amount: float


_CHANCES = {FaultKind.LOSS: "loss", FaultKind.CORRUPT: "corrupt", FaultKind.DUPLICATE: "duplicate"}
_SENSOR_FAULTS = (FaultKind.STUCK_SENSOR, FaultKind.SILENT_SENSOR)
_DOWN, _ASLEEP = Condition(Fate.RECEIVER_DOWN), Condition(Fate.NOT_LISTENING)
_CUT = Condition(Fate.PARTITIONED)


class World:
    def __init__(self, network: Network) -> None:
        self.states = [NodeState() for _ in network.nodes]
        self.effects: list[Effect] = []
        self.heads: dict[int, int] = {}
        """By wearer, the node that most recently took office."""
        self._conditions: dict[tuple[int, bool], Conditions] = {}
        hub = network.protocol.hub
        self._receivers = [
            [other for other in (*network.group_of(node.place.wearer), hub) if other != node.number]
            for node in network.nodes[:hub]
        ]
        self._receivers += [list(range(hub + 1, len(network.nodes))), []]
        self._wearables = range(hub)

    def running(self) -> list[int]:
        return [n for n, state in enumerate(self.states) if state.health is Health.RUNNING]

    def changed(self) -> None:
        """Call this at any change of the effects, or of a node's health, rank or sleep."""
        self._conditions.clear()

    def conditions(self, sender: int, beacons: bool) -> Conditions:
        """The sender's links that are not clear, for its beacons or for other frames."""
        if (sender, beacons) not in self._conditions:
            self._conditions[sender, beacons] = {
                to: condition
                for to in (self._wearables if beacons else self._receivers[sender])
                if (condition := self._condition(sender, to, beacons)) is not CLEAR
            }
        return self._conditions[sender, beacons]

    def sensor_fault(self, node: int) -> Effect | None:
        faults = (e for e in reversed(self.effects) if e.kind in _SENSOR_FAULTS and node in e.nodes)
        return next(faults, None)

    def _condition(self, sender: int, to: int, beacon: bool) -> Condition:
        if not self.states[to].powered:
            return _DOWN
        receiver = self.states[to]
        if receiver.asleep if beacon else receiver.rank <= self.states[sender].rank:
            return _ASLEEP
        condition = CLEAR
        for effect in self.effects:
            if effect.kind == FaultKind.PARTITION:
                if (sender in effect.nodes) != (to in effect.nodes):
                    return _CUT
            elif effect.kind in _CHANCES and not effect.nodes.isdisjoint((sender, to, NOBODY)):
                field = _CHANCES[effect.kind]
                chance = 1 - (1 - getattr(condition, field)) * (1 - effect.amount)
                condition = condition._replace(**{field: chance})
        return condition
