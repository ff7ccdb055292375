"""One pair in memory, through arrays and through nodes, beside every peer."""

import math
import statistics

import numpy as np

from benchmarks import peers
from benchmarks.timing import Timing, print_head, print_row, ratio, timed
from benchmarks.workloads import WORKLOADS, shared_labels
from segment_comparison import compare
from segment_comparison.samples import Labelmap

_TIMED_IN_FULL = ("liver-ct", "spine-mr", "kidney-float as uint8", "abdomen-3mm, 40 labels")


def run(only):
    names = [peer.name for peer in (*peers.PEERS, *peers.RECIPES)]
    print_head("Pairs in memory (s)", "Pair", "Arrays", "Nodes", "MB", *names, "Peer / arrays", "Peer / nodes")
    speedups, disagreements = [], []
    for workload in WORKLOADS:
        if only in workload.name:
            speedup = _run_workload(workload, disagreements)
            speedups += [speedup] if workload.kind == "clinical" else []
    if speedups:
        print(f"\nGeometric mean over the clinical pairs, through arrays: {statistics.geometric_mean(speedups):.1f}×")
    return disagreements


def _run_workload(workload, disagreements):
    reference, test, spacing = workload.make()
    labels = shared_labels(reference, test)
    arrays = timed(lambda: compare(reference, test, spacing=spacing).rows())
    nodes = timed(lambda logic, *pair: logic.measure(*pair), prepare=lambda: as_nodes(reference, test, spacing))
    timings = {}
    for peer in (*peers.PEERS, *peers.RECIPES):
        if reference.ndim == 2 and peer in (peers.MIKAN, peers.PLASTIMATCH):
            continue
        finished = [timing.seconds for timing in timings.values() if timing.finished]
        # A peer that is already slower than the best is stopped: only the best counts.
        in_full = workload.name in _TIMED_IN_FULL or not finished or peer in peers.RECIPES
        if peer is peers.PLASTIMATCH and not in_full and len(labels) * reference.size > 2e9:
            continue  # its input files alone would take gigabytes
        timings[peer.name] = timing = timed(
            peer.run,
            prepare=lambda peer=peer: peer.prepare(reference, test, spacing, labels),
            limit_seconds=100 if in_full else math.ceil(1.2 * min(finished)),
        )
        if timing.finished:
            ours = compare(reference, test, spacing=spacing, **peer.options).rows()
            disagreements += [f"{workload.name}, {text}" for text in _differences(peer, timing.value, ours)]
    best: Timing = min(
        (timings[peer.name] for peer in peers.PEERS if peer.name in timings), key=lambda each: each.seconds
    )
    cells = [timings.get(peer.name, "") for peer in (*peers.PEERS, *peers.RECIPES)]
    print_row(workload.name, arrays, nodes, f"{arrays.megabytes:.0f}", *cells, ratio(best, arrays), ratio(best, nodes))
    return best.seconds / arrays.seconds


def _differences(peer, theirs, rows):
    ours = {row["segment"]: row for row in rows}
    for label, values in theirs.items():
        for column, value in zip(peers.COLUMNS, values, strict=True):
            own = ours[str(label)][column]
            if column in peer.same_columns and not math.isclose(value, own, rel_tol=peer.relative_error, abs_tol=1e-6):
                yield f"label {label}, {column}: {peer.name} {value}, ours {own}"


def as_nodes(reference, test, spacing):
    """A logic and two segmentation nodes, each with its labels in one layer, as Slicer loads a label file."""
    from segment_comparison.mrml import SegmentCompareLogic

    logic = SegmentCompareLogic()
    nodes = []
    for number, array in enumerate((reference, test)):
        solid = np.ascontiguousarray(array.reshape((-1, *array.shape[-2:])), np.uint8)
        path = Labelmap(solid, (1.0, *spacing)[-3:]).save(f"{peers.SCRATCH.name}/node{number}.nii")
        nodes.append(load_node(logic, path))
    return logic, *nodes


def load_node(logic, path):
    import slicer
    import vtk

    vtk.vtkLogger.SetStderrVerbosity(vtk.vtkLogger.VERBOSITY_ERROR)
    vtk.vtkOutputWindow.GetInstance().SetDisplayModeToNever()
    loader = slicer.vtkSlicerSegmentationsModuleLogic()
    loader.SetMRMLScene(logic.scene)
    return loader.LoadSegmentationFromFile(str(path))
