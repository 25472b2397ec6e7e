"""Reads a flatbuffer without its schema's generated code. A field's slot is 4 plus twice its place in its table."""

from typing import Any

from flatbuffers import encode, packer, table


def root(content: Any, start: int = 0) -> table.Table:
    return table.Table(content, start + encode.Get(packer.uoffset, content, start))


def places(owner: table.Table, slot: int, width: int) -> range:
    """Returns the offset of each entry of a vector."""
    if not (place := owner.Offset(slot)):
        return range(0)
    return range(owner.Vector(place), owner.Vector(place) + width * owner.VectorLen(place), width)


def tables(owner: table.Table, slot: int) -> list[table.Table]:
    return [table.Table(owner.Bytes, owner.Indirect(place)) for place in places(owner, slot, 4)]


def text(owner: table.Table, slot: int) -> str:
    place = owner.Offset(slot)
    return bytes(owner.String(owner.Pos + place)).decode(errors="replace") if place else ""
