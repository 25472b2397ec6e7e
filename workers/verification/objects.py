"""The objects in a map of labels: connected cells that have one label."""

import numpy as np

from workers.exchange.tensors import Array

# Anything smaller is a speck that a near tie can create or remove.
_FEWEST_CELLS = 4
_ERASED_SHARE = 0.75


def count_erased(labels: Array, lost: Array) -> tuple[int, int]:
    """Returns how many objects there are, and how many of them lost most of their cells."""
    roots = components(labels)[labels >= 0]
    cells, gone = np.bincount(roots), np.bincount(roots, lost[labels >= 0])
    counted = cells >= _FEWEST_CELLS
    return int(counted.sum()), int((gone >= _ERASED_SHARE * cells)[counted].sum())


def components(labels: Array) -> Array:
    """Gives each cell a number that it shares with all the cells of its object."""
    # Runs within a row are joined at once, so that only runs are left to join.
    starts = np.ones(labels.shape, bool)
    starts[:, 1:] = labels[:, 1:] != labels[:, :-1]
    runs = (starts.cumsum() - 1).reshape(labels.shape)
    touching = (labels[1:] == labels[:-1]) & (starts[1:] | starts[:-1])
    lower, upper, roots = runs[1:][touching], runs[:-1][touching], np.arange(starts.sum())
    while (roots[lower] != roots[upper]).any():
        np.minimum.at(roots, np.maximum(roots[lower], roots[upper]), np.minimum(roots[lower], roots[upper]))
        while (roots != (further := roots[roots])).any():
            roots = further
    return np.asarray(roots[runs])
