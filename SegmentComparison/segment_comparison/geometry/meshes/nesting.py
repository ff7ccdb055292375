"""Which of a mesh's shells, given as voxels, lie within others."""

import itertools

from segment_comparison.geometry.voxels.runs import Runs, in_at_least


def nesting(shells: list[Runs]) -> list[tuple[int, bool]]:
    """For each shell, how many others hold it, and whether it crosses one."""
    twice = in_at_least(shells, 2) if shells else Runs.empty()
    sharing = [number for number, shell in enumerate(shells) if twice and shell & twice]
    depths, crosses = [0] * len(shells), [False] * len(shells)
    for pair in itertools.combinations(sharing, 2):
        smaller, larger = sorted(pair, key=lambda number: shells[number].count)
        shared = (shells[smaller] & shells[larger]).count
        if shared == shells[smaller].count < shells[larger].count:
            depths[smaller] += 1
        elif shared:
            crosses[smaller] = crosses[larger] = True
    return list(zip(depths, crosses, strict=True))
