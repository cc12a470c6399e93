"""Write the synthetic samples beside this file: python sample_data/make.py"""

from dataclasses import replace
from pathlib import Path

from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.io.text.sheets import write_points
from dti_uncertainty.phantoms.body import body_phantom
from dti_uncertainty.phantoms.heart import heart_phantom


def write_samples(root: Path) -> None:
    for name, phantom in (("heart", heart_phantom()), ("body", body_phantom())):
        # Rounding must not turn faint noise into zeros, which count as missing.
        write_scan(root / name, replace(phantom.scan, data=phantom.scan.data.clip(1)), int16=True)
        write_map(root / name / "mask.nii.gz", phantom.labels, phantom.scan.affine)
        for sheet, points in (("landmarks", phantom.landmarks), ("points", phantom.points)):
            if points:
                write_points(root / name / f"{sheet}.csv", points)


if __name__ == "__main__":
    write_samples(Path(__file__).parent)
