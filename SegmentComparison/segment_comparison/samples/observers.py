"""A simulated observer study: 12 raters outline five 3 mm slices of a liver four times in each of five cases.

Run it as `python -m segment_comparison.samples.observers [FOLDER]`. The raters' errors were chosen once, as
plausible, and not to reproduce any published figure.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from segment_comparison.api.study import StudyResult, study
from segment_comparison.outputs.tables import write_csv
from segment_comparison.samples.phantom import Labelmap, undulation
from segment_comparison.table import Row, Table, number, text

PUBLISHED_R = {
    ("tanimoto", "dice"): 1.00,
    ("tanimoto", "kappa"): 0.98,
    ("dice", "kappa"): 0.98,
    ("tanimoto", "mean_distance_mm"): -0.40,
    ("tanimoto", "hausdorff_mm"): -0.14,
    ("mean_distance_mm", "hausdorff_mm"): 0.68,
}
"""Pearson's r in a published study of real liver outlines with this design."""

_TITLE = "SIMULATED observer study: generated outlines, not those of real raters"
_SLICES, _SLICE_MM, _FIELD_OF_VIEW_MM = 5, 3.0, 320.0
_RATER_BIAS_MM, _RATER_HABIT_MM, _RUN_TREMOR_MM = 0.8, 1.5, 1.0
_VESSEL_RADIUS_MM, _VESSEL_SHARE = 12.0, 0.3


def simulated_outlines(
    raters: int = 12, runs: int = 4, cases: int = 5, pixels: int = 256, seed: int = 0
) -> Iterator[tuple[Row, Labelmap]]:
    """Each outline with its case, rater and run.

    A rater draws a little too wide or too tight, has habits that recur in each run, and in some cases takes in a
    vessel at the edge of the liver. Each run adds a tremor.
    """
    random = np.random.default_rng(seed)
    pixel_mm = _FIELD_OF_VIEW_MM / pixels
    in_plane = (np.arange(pixels, dtype=np.float32) - (pixels - 1) / 2) * pixel_mm
    points = z, y, x = np.ix_(np.arange(_SLICES, dtype=np.float32) * _SLICE_MM, in_plane, in_plane)
    biases_mm = random.normal(0, _RATER_BIAS_MM, raters).tolist()
    for case in range(cases):
        depth_mm, width_mm = random.uniform(45, 80), random.uniform(70, 115)
        liver_mm = (np.hypot(y / depth_mm, x / width_mm) - 1) * depth_mm + 0.2 * z
        liver_mm += 6 * undulation(points, 120, (seed, case))
        vessel_mm = np.hypot(y - depth_mm, x) - _VESSEL_RADIUS_MM
        for rater in range(raters):
            seen_mm = np.minimum(liver_mm, vessel_mm) if random.random() < _VESSEL_SHARE else liver_mm
            seen_mm = seen_mm - biases_mm[rater] + _RATER_HABIT_MM * undulation(points, 60, (seed, case, rater + 1))
            for run in range(runs):
                inside = seen_mm + _RUN_TREMOR_MM * undulation(points, 25, (seed, case, rater + 1, run + 1)) < 0
                names: Row = {"case": f"case{case + 1}", "rater": f"simulated{rater + 1:02}", "run": run + 1}
                yield names, Labelmap(inside.view(np.uint8), (_SLICE_MM, pixel_mm, pixel_mm), {1: "Liver"})


def write_simulated_study(folder: str | Path, **design: int) -> Path:
    """The outlines as files, and the manifest that lists them. `design` goes to `simulated_outlines`."""
    rows = []
    for names, labelmap in simulated_outlines(**design):
        path = "{case}/{rater}_run{run}.seg.nrrd".format(**names)
        labelmap.save(Path(folder) / path)
        rows.append(names | {"path": path})
    manifest = Path(folder) / "raters.csv"
    write_csv(manifest, Table([text(name, name, "") for name in rows[0]], rows))
    return manifest


def beside_published(result: StudyResult) -> str:
    found = {(row["measure_a"], row["measure_b"]): row for row in result.tables["correlations"].rows()}
    columns = [
        text("measure_a", "Measure A", ""),
        text("measure_b", "Measure B", ""),
        number("pearson_r", "SIMULATED r", ""),
        number("pearson_low", "95 % low", ""),
        number("pearson_high", "95 % high", ""),
        number("published", "Published r", ""),
    ]
    rows = [found[pair] | {"published": f"{r:.2f}"} for pair, r in PUBLISHED_R.items()]
    return (
        f"Pearson correlations over {rows[0]['n']:,} between-rater comparisons of SIMULATED outlines,\n"
        "beside those published for real liver outlines. The simulation was not tuned to match them.\n\n"
        f"{Table(columns, rows)}\n\nIntervals resample {rows[0]['interval']}.\n"
        f"Groups of interchangeable measures in the simulation: {result.tables['measure_sets'].rows()[0]['groups']}"
    )


def main(kept_in: str | None = None) -> None:
    """With a folder, the outlines and all the results are kept there."""
    with tempfile.TemporaryDirectory() as scratch:
        manifest = write_simulated_study(kept_in or scratch)
        out = kept_in and Path(kept_in) / "results"
        print(beside_published(study(manifest, border="open", out=out, title=_TITLE)))


if __name__ == "__main__":
    main(*sys.argv[1:2])
