"""The part of `Path` that a file in a bucket has too."""

from typing import BinaryIO, Literal, Protocol


class Status(Protocol):
    @property
    def st_size(self) -> int: ...


class Readable(Protocol):
    def open(self, mode: Literal["rb"], /) -> BinaryIO: ...

    def stat(self) -> Status: ...
