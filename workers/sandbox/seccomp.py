"""A seccomp filter that limits which kinds of socket a sandbox may open.

A network namespace is not enough: vsock, the channel between a virtual machine and its host, crosses it.
"""

import contextlib
import errno
import os
import platform
import struct
from collections.abc import Iterator, Sequence

# Audit architecture and the number of socket(2).
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_IO_URING_SETUP = 425  # A ring can open sockets without calling socket(2).
_X32_CALLS = 0x40000000

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000


@contextlib.contextmanager
def socket_filter(allowed_families: Sequence[int]) -> Iterator[int]:
    """Yields a file descriptor with the filter, for `bwrap --seccomp`."""
    descriptor = os.memfd_create("seccomp")
    try:
        os.pwrite(descriptor, _program(allowed_families), 0)
        yield descriptor
    finally:
        os.close(descriptor)


def _program(allowed_families: Sequence[int]) -> bytes:
    architecture, socket_call = _MACHINES[platform.machine()]
    no_such_call = (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)
    allow = (_RETURN, 0, 0, _ALLOW)
    instructions = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        *[(_JUMP_IF_EQUAL, 1, 0, architecture), no_such_call],
        (_LOAD, 0, 0, _CALL_NUMBER),
        *[(_JUMP_IF_AT_LEAST, 0, 1, _X32_CALLS), no_such_call],
        *[(_JUMP_IF_EQUAL, 0, 1, _IO_URING_SETUP), no_such_call],
        *[(_JUMP_IF_EQUAL, 1, 0, socket_call), allow],
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
    ]
    for family in allowed_families:
        instructions += [(_JUMP_IF_EQUAL, 0, 1, family), allow]
    instructions.append((_RETURN, 0, 0, _FAIL_WITH | errno.EAFNOSUPPORT))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in instructions)
