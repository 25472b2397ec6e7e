"""The stable names of tensors that a framework nests in dicts and tuples."""

from collections.abc import Iterable, Sequence

Key = str | int


def dotted(path: Sequence[Key]) -> str:
    return ".".join(map(str, path))


def output_names(paths: Iterable[Sequence[Key]], inputs: Iterable[str]) -> list[str]:
    """`output` for a lone tensor, `output_0` in a tuple, `logits` or `aux.0` in a dict.

    A graph cannot give an input and an output one name, so such an output ends in `_out`.
    """
    taken = set(inputs)
    names = []
    for path in paths:
        name = "output" if not path else f"output_{dotted(path)}" if isinstance(path[0], int) else dotted(path)
        while name in taken:
            name += "_out"
        taken.add(name)
        names.append(name)
    return names
