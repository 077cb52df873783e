"""A bad long-distance link, on loopback."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

LOOPBACK = "127.0.0.1"
CHUNK = 1 << 16


@dataclass
class Relay:
    """Passes connections on to `target`. Pairs are for the way from the target, and to it."""

    # Callers are turned away while there is none.
    target: int = 0
    bytes_a_second: tuple[float, float] = (1e12, 1e12)
    # A connection is cut when this much has come from the target.
    cut_after: float = float("inf")
    # That many of the first cuts leave the connection open and silent.
    silent_cuts: int = 0
    # Nothing more goes to the target after this much, over all connections.
    stall_after: float = float("inf")
    port: int = 0
    carried: list[int] = field(default_factory=lambda: [0, 0])
    sample: bytearray = field(default_factory=bytearray)
    sockets: list[socket.socket] = field(default_factory=list)

    @contextmanager
    def running(self) -> Iterator["Relay"]:
        with socket.create_server((LOOPBACK, 0)) as server:
            self.port = server.getsockname()[1]
            threading.Thread(target=self.accept, args=[server], daemon=True).start()
            try:
                yield self
            finally:
                hang_up(server, *self.sockets)

    def accept(self, server: socket.socket) -> None:
        with suppress(OSError):
            while True:
                near, far = server.accept()[0], socket.socket()
                self.sockets += [near, far]
                for end in near, far:
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * CHUNK)
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if not self.target or far.connect_ex((LOOPBACK, self.target)):
                    hang_up(near)
                    continue
                silent = threading.Event()
                for arguments in (far, near, 0, silent), (near, far, 1, silent):
                    threading.Thread(target=self.carry, args=arguments, daemon=True).start()

    def carry(
        self, source: socket.socket, sink: socket.socket, way: int, silent: threading.Event
    ) -> None:
        left, due = self.cut_after if way == 0 else float("inf"), 0.0
        with suppress(OSError):
            while left > 0 and (chunk := source.recv(int(min(CHUNK, left)))):
                # Oversleeping is made up for, but idle time is not saved up.
                due = max(due, time.monotonic() - 0.005) + len(chunk) / self.bytes_a_second[way]
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                if way == 1 and self.carried[way] + len(chunk) > self.stall_after:
                    silent.set()
                if silent.is_set():
                    return
                sink.sendall(chunk)
                left -= len(chunk)
                self.carried[way] += len(chunk)
                if len(self.sample) < 1 << 20:
                    self.sample += chunk
        if left <= 0 and self.silent_cuts > 0:
            self.silent_cuts -= 1
            silent.set()
        if not silent.is_set():
            hang_up(source, sink)


def hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
        end.close()
