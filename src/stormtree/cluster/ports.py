"""The local cluster's ports."""

import socket
from dataclasses import dataclass

from stormtree.base.environment import KAFKA_PORT, LOOPBACK, NIMBUS_PORT, REDIS_PORT, port_offset

SUPERVISORS = 4
SLOTS_PER_SUPERVISOR = 4


@dataclass(frozen=True)
class Ports:
    zookeeper: int
    nimbus: int
    kafka: int
    kafka_controller: int
    redis: int
    first_slot: int

    @classmethod
    def chosen(cls) -> Ports:
        usual = (2181, NIMBUS_PORT, KAFKA_PORT, KAFKA_PORT + 1, REDIS_PORT, 6700)
        return cls(*(port + port_offset() for port in usual))

    def supervisor(self, number: int) -> int:
        return self.nimbus + number

    def slots(self, number: int) -> list[int]:
        """The ports of a supervisor's workers. Supervisors count from 1."""
        first = self.first_slot + (number - 1) * SLOTS_PER_SUPERVISOR
        return list(range(first, first + SLOTS_PER_SUPERVISOR))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0
