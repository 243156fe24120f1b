"""One end of a socket, over which two processes send each other objects."""

import pickle
import select
import socket
from collections.abc import Iterable
from struct import Struct
from typing import Any

_SIZE = Struct("Q")
_READ_AHEAD = 1 << 16


class Channel:
    """It reads all waiting messages at once, since after each read its thread waits for the interpreter's lock."""

    def __init__(self, end: socket.socket) -> None:
        self.socket, self._unread = end, bytearray()

    @property
    def has_read_ahead(self) -> bool:
        return bool(self._unread)

    def send(self, item: Any) -> None:
        data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        self.socket.sendall(_SIZE.pack(len(data)) + data)

    def _read(self, size: int) -> bytearray:
        while (missing := size - len(self._unread)) > 0:
            more = self.socket.recv(max(missing, _READ_AHEAD), socket.MSG_WAITALL * (missing >= _READ_AHEAD))
            if not more:
                raise EOFError
            self._unread += more
        data = self._unread[:size]
        del self._unread[:size]
        return data

    def receive(self) -> Any:
        return pickle.loads(self._read(*_SIZE.unpack(self._read(_SIZE.size))))


def ready(channels: Iterable[Channel], seconds: float | None = None) -> list[Channel]:
    """Those that have a message or are closed, as soon as there is one, or none after so long."""
    by_number = {channel.socket.fileno(): channel for channel in channels}
    if waiting := [channel for channel in by_number.values() if channel.has_read_ahead]:
        return waiting
    poll = select.poll()
    for number in by_number:
        poll.register(number, select.POLLIN)
    return [by_number[number] for number, _ in poll.poll(None if seconds is None else 1000 * seconds)]
