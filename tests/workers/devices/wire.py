"""A network between adb and a board's real adbd, which a test can cut or freeze."""

import contextlib
import math
import socket
import threading

from workers.devices.adb.connection import short_path


class Wire:
    def __init__(self, adbd_socket):
        self._adbd_socket = adbd_socket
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

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets += [near, far]
                with short_path(self._adbd_socket) as name:
                    far.connect(name)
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
