"""How often the ADC's 95% intervals hold the truth on synthetic trace scans: python benchmarks/adc_coverage.py"""

import pandas as pd
from harness.trace_scans import clinical_scan, tiles, true_adc

import dti_uncertainty as dti

PROTOCOLS = [  # b-values and their averages
    ([50, 400, 800], [2, 4, 8]),
    ([0, 100, 400, 800], [1, 1, 2, 4]),
    ([0, 50, 200, 500, 900], [1, 1, 2, 2, 4]),
    ([0, 50, 100, 300, 600, 1000], [1, 1, 1, 2, 2, 4]),
]
SCANNERS: dict[str, dict] = {
    "unequal averages": {},
    "10% perfusion": {"perfusion": 0.1},
    "2% flicker of each slice": {"flicker": 0.02},
    "no air": {"air": False},
    "all of these": {"perfusion": 0.1, "flicker": 0.02, "air": False},
    "2% flicker that all slices share": {"shared": 0.02},
}
LABELS, SCANS = tiles(2, 6), 24


def coverage(b: list[int], averages: list[int], scanner: dict) -> str:
    """With the median half-width."""
    scans = (clinical_scan(LABELS, b, averages, seed, **scanner) for seed in range(100, 100 + SCANS))
    settings, truth = (
        dti.BootstrapSettings(replicates=100),
        true_adc(b, perfusion=scanner.get("perfusion", 0)),
    )
    table = pd.concat(dti.bootstrap_mask(scan, LABELS, settings).tables["regions"] for scan in scans)
    held = ((table.low <= truth) & (truth <= table.high)).mean()
    return f"{held:.0%} (±{(table.high - table.low).median() / 2 / truth:.1%})"


if __name__ == "__main__":
    for name, scanner in SCANNERS.items():
        print(
            "|",
            " | ".join([name, *(coverage(*protocol, scanner) for protocol in PROTOCOLS)]),
            "|",
            flush=True,
        )
