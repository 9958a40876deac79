"""TCP relays between the nodes of a cluster, which record what passes and can cut a link."""

import itertools
import select
import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path

from cluster_harness import CLUSTER_PORT, Cluster
from harness import Broker
from observe import open_descriptors
from wire import KIB, PATIENCE_S

RELAY_PORT = CLUSTER_PORT + 1
TICK_S = 0.02


class Relay(socketserver.ThreadingTCPServer):
    """It stands in front of one node's cluster port."""

    allow_reuse_address = True
    request_queue_size = 64

    def __init__(self, network: "Network", node: Broker, host: str) -> None:
        super().__init__((host, RELAY_PORT), Passage)
        self.network, self.node, self.host = network, node, host


class Passage(socketserver.BaseRequestHandler):
    """One connection. Across a cut its bytes wait, as they would for TCP to send them again."""

    server: Relay

    def handle(self) -> None:
        network, callee = self.server.network, self.server.node
        caller = network.node_at(self.client_address[1])
        address = (self.server.host, CLUSTER_PORT)
        with suppress(OSError), socket.create_connection(address, PATIENCE_S) as onward:
            ways = {self.request: (caller, callee, onward), onward: (callee, caller, self.request)}
            records = {end: network.new_record(*way[:2]) for end, way in ways.items()}
            for end in ways:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while caller is not None and not network.is_closed:
                open_ends = [end for end, way in ways.items() if way[:2] not in network.cuts]
                for end in select.select(open_ends, [], [], TICK_S)[0]:
                    # It looks first, so that nothing which was sent after a cut slips through.
                    data = end.recv(64 * KIB, socket.MSG_PEEK)
                    if ways[end][:2] in network.cuts:
                        continue
                    if not data:
                        return
                    records[end] += end.recv(len(data), socket.MSG_WAITALL)
                    ways[end][2].sendall(data)


class Network:
    """All links of the nodes that it adds go through it. Their requests to join do not."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.cuts: set[tuple[Broker, Broker]] = set()  # from a sender to a receiver
        self.records: list[tuple[Broker | None, Broker | None, bytearray]] = []  # likewise
        self.is_closed = False
        self._relays: list[Relay] = []

    def prepare(self) -> Broker:
        node = self.cluster.prepare()
        host = self.cluster.host(node)
        node.flags += ["--advertise", f"{host}:{RELAY_PORT}"]
        self._relays.append(Relay(self, node, host))
        threading.Thread(target=self._relays[-1].serve_forever, args=[TICK_S]).start()
        return node

    def cut(self, node: Broker, *others: Broker) -> None:
        """Between the node and each of the others, both ways."""
        for other in others:
            self.cuts |= set(itertools.permutations([node, other]))

    def heal(self) -> None:
        self.cuts = set()
        self.cluster.settle()

    def close(self) -> None:
        self.is_closed = True
        for relay in self._relays:
            relay.shutdown()
            relay.server_close()

    def new_record(self, sender: Broker | None, receiver: Broker | None) -> bytearray:
        record = bytearray()
        self.records.append((sender, receiver, record))
        return record

    def node_at(self, port: int) -> Broker | None:
        """The node that calls a relay from this port. All of them come from 127.0.0.1."""
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        sockets = {
            f"socket:[{row[9]}]"
            for row in rows
            if row[1].endswith(f":{port:04X}") and row[2].endswith(f":{RELAY_PORT:04X}")
        }
        for node in self.cluster.running():
            with suppress(AssertionError, OSError):  # It has just ended.
                if sockets.intersection(open_descriptors(node)):
                    return node
        return None
