"""Puts SPIR-V in place of the WGSL in a model's library, in the form that plugin/kernels.cpp reads.

Numbers are 64 bits and little-endian. A list is its length and then its items, and so is a text.
"""

import io
import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from workers.backends.tvm.compiler import linking
from workers.backends.tvm.vulkan import glsl

Item = TypeVar("Item")

# Not "vulkan", since TVM's own loader could not read it.
_KIND, _FORMAT = b"edgeweb_spirv", 1
_BY_DLPACK_CODE = b"iufb"


class _Reader(io.BytesIO):
    def number(self) -> int:
        return int.from_bytes(self.read(8), "little")

    def text(self) -> bytes:
        return self.read(self.number())

    def word(self) -> bytes:
        return self.read(4)

    def several(self, item: Callable[[], Item]) -> list[Item]:
        return [item() for _ in range(self.number())]


def converted(imports: bytes, work: Path) -> tuple[bytes, str]:
    """Returns a library's packed modules with the WGSL replaced by SPIR-V, and also the GLSL source.

    The packed form has the modules' tree, and then each one's kind and bytes.
    """
    reader = _Reader(_Reader(imports).text())
    rows, children = reader.several(reader.number), reader.several(reader.number)
    packed, sources = _numbers(len(rows), *rows, len(children), *children), ""
    for _ in rows[1:]:
        kind = reader.text()
        if kind == b"webgpu":
            kernels, source = _kernels(_Reader(reader.text()), work)
            packed, sources = packed + _text(_KIND) + _text(kernels), sources + source
        else:
            packed += _text(kind) + (b"" if kind == b"_lib" else _text(reader.text()))
    return _text(packed), sources


def _kernels(reader: _Reader, work: Path) -> tuple[bytes, str]:
    def description() -> tuple[bytes, list[bytes], list[bytes]]:
        name, _ = reader.text(), reader.text()
        types, tags, _ = reader.several(reader.word), reader.several(reader.text), reader.several(reader.word)
        return name, types, [tag for tag in tags if not tag.startswith(b"paramWriteAccess")]

    descriptions = reader.several(description)
    wgsl = dict(reader.several(lambda: (reader.text(), reader.text())))
    packed, sources = _numbers(_FORMAT, len(descriptions)), ""
    for name, types, tags in sorted(descriptions):
        shader = glsl.translate(wgsl[name].decode())
        parameters = bytes(_BY_DLPACK_CODE[each[0]] for each in types)
        axes = b"".join(tag[-1:] if tag.startswith(b"blockIdx.") else b"-" for tag in tags)
        packed += _text(name) + _text(parameters) + _text(axes) + _numbers(*shader.group, shader.shared_bytes)
        packed += _text(_compiled(shader.source, work / f"{name.decode()[:200]}.comp"))
        sources += f"// Function: {name.decode()}\n{shader.source}\n"
    return packed, sources


def _compiled(source: str, path: Path) -> bytes:
    path.write_text(source)
    linking.run(
        os.environ["EDGEWEB_GLSLANG"], "--quiet", "--target-env", "vulkan1.1", path, "-o", path.with_suffix(".spv")
    )
    return path.with_suffix(".spv").read_bytes()


def _numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def _text(content: bytes) -> bytes:
    return _numbers(len(content)) + content
