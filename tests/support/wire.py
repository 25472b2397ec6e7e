"""A TCP proxy in front of a real server, which a test can cut or freeze."""

import contextlib
import math
import socket
import threading

from workers.devices.adb.connection import short_path


class Wire:
    def __init__(self, far_end):
        """`far_end` is the path of a socket, or a port on loopback."""
        self._far_end = far_end
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = [self._listener]
        self._bytes_left = math.inf
        self._fault = None
        self._frozen = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.cut()
        for each in self._sockets:
            each.close()

    def after(self, count, fault):
        """Calls `fault` once that many more bytes have passed, in either direction."""
        self._fault, self._bytes_left = fault, count

    def cut(self):
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """Both ends stay connected and hear nothing, as when a device leaves the Wi-Fi."""
        self._frozen = True

    def reconnect(self):
        """Connections that lost bytes meanwhile are closed, and new ones work."""
        for each in self._sockets[1:]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._frozen = False

    def _connect(self):
        if isinstance(self._far_end, int):
            return socket.create_connection(("127.0.0.1", self._far_end))
        far = socket.socket(socket.AF_UNIX)
        with short_path(self._far_end) as name:
            far.connect(name)
        return far

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], self._connect()
                near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65_536):
                self._bytes_left -= len(data)
                if self._bytes_left < 0:
                    self._bytes_left = math.inf
                    self._fault()
                if not self._frozen:
                    sink.sendall(data)
