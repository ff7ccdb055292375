"""Compare generated samples through the logic class, and write a CSV file and a Slicer scene for each."""

import sys
from pathlib import Path

import slicer

from segment_comparison.mrml import SegmentCompareLogic
from segment_comparison.samples import cube_and_sphere, phantom


def run(name: str, labelmaps, folder: Path, *segments: str) -> None:
    logic = SegmentCompareLogic()
    loader = slicer.vtkSlicerSegmentationsModuleLogic()
    loader.SetMRMLScene(logic.scene)
    files = [
        labelmap.save(folder / f"{name}-{side}.seg.nrrd")
        for labelmap, side in zip(labelmaps, ("reference", "test"), strict=True)
    ]
    reference, test = (loader.LoadSegmentationFromFile(str(file)) for file in files)

    result = logic.compare(reference, test, *segments)

    result.save_csv(folder / f"{name}.csv")
    logic.showInLayout(result.tableNode)
    logic.lookAt(result.modelNode)
    if not logic.scene.WriteToMRB(str(folder.resolve() / f"{name}.mrb")):
        sys.exit(f"{folder / name}.mrb could not be written.")
    print(f"\n{name}\n\n{result}\n\nWrote {folder / name}.csv, and {folder / name}.mrb to open in 3D Slicer.")


if __name__ == "__main__":
    out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/demo")
    run("cube-and-sphere", cube_and_sphere(), out, "Cube", "Sphere")
    run("phantom", phantom(), out)
