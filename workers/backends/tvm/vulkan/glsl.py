"""Rewrites as GLSL the WGSL that TVM's WebGPU generator prints.

It is no general translator. It counts on one statement a line, a type on every declaration, and brackets around every
binary operator. The generator also prints some things that are not WGSL, such as 8-bit types, and those are taken too.
"""

import re
from dataclasses import dataclass

# WGSL's name, GLSL's, and the start of the names of GLSL's vectors.
_TYPES = {
    "f32": ("float", "vec"),
    "f16": ("float16_t", "f16vec"),
    "bool": ("bool", "bvec"),
    "i32": ("int", "ivec"),
    "u32": ("uint", "uvec"),
    **{f"{sign[0]}{bits}": (f"{sign}{bits}_t", f"{sign[0]}{bits}vec") for sign in ("int", "uint") for bits in (8, 16)},
}
_WORDS = {
    **{name: scalar for name, (scalar, _) in _TYPES.items()},
    "select": "mix",
    "round": "roundEven",
    "atan2": "atan",
    "inverseSqrt": "inversesqrt",
    "countOneBits": "bitCount",
    "workgroupBarrier": "barrier",
    "inff": "uintBitsToFloat(0x7f800000u)",
    "infh": "float16_t(uintBitsToFloat(0x7f800000u))",
    "nanf": "uintBitsToFloat(0x7fc00000u)",
    "blockIdx": "gl_WorkGroupID",
    "gridDim": "gl_NumWorkGroups",
    "threadIdx": "gl_LocalInvocationID",
}
_SUFFIXES = {"i": "", "h": "hf"}
# An extension costs a device nothing unless a kernel uses it. GLSL leaves % undefined below zero, and WGSL truncates.
_START = """\
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#define rem(a, b) ((a) - (b) * ((a) / (b)))
float bits_f32(int x) { return intBitsToFloat(x); }
float bits_f32(uint x) { return uintBitsToFloat(x); }
int bits_i32(float x) { return floatBitsToInt(x); }
int bits_i32(uint x) { return int(x); }
uint bits_u32(float x) { return floatBitsToUint(x); }
uint bits_u32(int x) { return uint(x); }
"""
_TOKEN = re.compile(r"(?<![\w.])(?:(?P<number>\d+(?:\.\d*)?(?:e[-+]?\d+)?)(?P<suffix>[a-z]?)|[A-Za-z_]\w*)")


@dataclass(frozen=True)
class Shader:
    source: str
    group: tuple[int, ...]  # Its threads along each axis.
    shared_bytes: int


def translate(wgsl: str) -> Shader:
    text = re.sub(r"//.*|enable f16;", "", wgsl)
    size = re.search(r"@workgroup_size\((\d+), (\d+), (\d+)\)", text)
    if size is None:
        raise ValueError("the kernel has no @workgroup_size")
    group = tuple(map(int, size.groups()))
    # A tensor's name may be one of GLSL's words, or hold two underscores, which it reserves.
    declared = re.findall(r"\b(?:let|var(?:<[^>]*>)?) (\w+) ?:", text)
    words = _WORDS | {name: f"v{number}" for number, name in enumerate(declared)}

    def token(found: re.Match[str]) -> str:
        if found["number"]:
            return found["number"] + _SUFFIXES.get(found["suffix"], found["suffix"])
        return words.get(found[0], found[0])

    lines = _TOKEN.sub(token, _declarations(_casts(text), group)).splitlines()
    return Shader(
        _START + "".join(f"{_remainders(line)}\n" for line in lines if line.strip()), group, _shared_bytes(text)
    )


def _casts(text: str) -> str:
    # Booleans are kept in arrays of bytes, and stored there as they are.
    for name in re.findall(r"(\w+) : array<i8\b", text):
        text = re.sub(rf"(?m)^(\s*{name}\[.*\]) = (.*);$", r"\1 = i8(\2);", text)
    text = re.sub(r"vec(\d)<(\w+)>", lambda found: _TYPES[found[2]][1] + found[1], text)
    return re.sub(r"bitcast<(\w+)>", r"bits_\1", text)


def _declarations(text: str, group: tuple[int, ...]) -> str:
    """Rewrites WGSL's declarations as GLSL's. Scalar arguments become push constants."""
    scalars = re.search(r"struct PODArgs \{(.*?)\}", text, re.DOTALL)
    members = re.findall(r"(\w+) ?: (\w+)", scalars[1]) if scalars else []
    text = text.replace(scalars[0], "") if scalars else text
    for number, (name, _) in enumerate(members):
        text = re.sub(rf"podArgs\.{name}\b", f"podArgs.m{number}", text)
    constants = "".join(f"{kind} m{number}; " for number, (_, kind) in enumerate(members))
    sizes = ", ".join(f"local_size_{axis} = {size}" for axis, size in zip("xyz", group, strict=True))
    rules = {
        r"@group.*var<uniform> (\w+) : PODArgs;": rf"layout(push_constant) uniform Scalars {{ {constants}}} \1;",
        r"(@group\(0\) @binding\(\d+\) var<storage), read>": r"readonly \1, read_write>",
        r"@group\(0\) @binding\((\d+)\) var<storage, \w+> (\w+) : array<(\w+)>;": (
            r"layout(std430, binding = \1) buffer Buffer\1 { \3 \2[]; };"
        ),
        r"@compute[^{]*\{": f"layout({sizes}) in;\nvoid main() {{",
        r"var<workgroup> ": "shared var ",
        r"\bvar (\w+) ?: array<(\w+), (\d+)>": r"\2 \1[\3]",
        r"\b(?:var|let) (\w+) ?: (\w+)": r"\2 \1",
    }
    for pattern, replacement in rules.items():
        text = re.sub(pattern, replacement, text)
    return text


def _remainders(line: str) -> str:
    """Each (a % b) becomes (rem(a, b))."""
    if "%" not in line:
        return line
    open_groups: list[list[str]] = [[]]
    for character in line:
        if character == "(":
            open_groups.append([])
        elif character == ")" and len(open_groups) > 1:
            parts = open_groups.pop()
            inside = "".join("," if part == "%" else part for part in parts)
            open_groups[-1].append(f"(rem({inside}))" if "%" in parts else f"({inside})")
        else:
            open_groups[-1].append(character)
    return "(".join("".join(parts) for parts in open_groups)


def _shared_bytes(wgsl: str) -> int:
    arrays = re.findall(r"var<workgroup> \w+ : array<(?:vec(\d)<)?(\w+)>?, (\d+)>", wgsl)
    lanes = {"": 1, "2": 2, "3": 4, "4": 4}
    return sum(
        lanes[width] * (4 if kind == "bool" else int(kind[1:]) // 8) * int(count) for width, kind, count in arrays
    )
