"""Runs the manual's examples, page after page in one folder, as a reader would."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from npe2 import PluginManifest

ROOT = Path(__file__).parents[1]
# The other pages use the demo that commands.md runs.
PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], key=lambda page: (page.name != "commands.md", page)
)
# These take long or need a window, and are run by tests/cli/test_validate.py and tests/viewer.
RUN_ELSEWHERE = (
    "dti-uncertainty validate adversity --seed 5",
    "dti-uncertainty view",
)
BOOTSTRAP = ["md_se", "fa_se", "md_low", "md_high", "fa_low", "fa_high", "cone"]
MAPS = {
    "fit": ["md", "fa", "tensor"],
    "bootstrap": BOOTSTRAP,
    "heart": ["segments", "helix_angle", "e2a", *BOOTSTRAP],
    "bias": [
        "bias",
        "bias_low",
        "bias_high",
        "ess",
        "rhat",
        *(f"systematic_bias{end}" for end in ("", "_sd", "_low", "_high")),
    ],
}
COLUMNS = {
    "points/points": "name,i,j,k,method,metric,estimate,se,low,high,lilliefors_p",
    "heart/points": "name,i,j,k,method,metric,estimate,se,low,high,lilliefors_p",
    "heart/segments": "segment,layer,metric,estimate,se,low,high,voxels",
    "bootstrap/regions": "region,metric,estimate,se,low,high,voxels",
    "bias/regions": "region,metric,estimate,se,low,high,voxels",
}


def check_the_demo(folder):
    for kind, names in MAPS.items():
        painted = nib.load(folder / kind / "inputs/mask.nii.gz").get_fdata() > 0
        for name in names:
            values = nib.load(folder / kind / f"{name}.nii.gz").get_fdata()
            assert np.isnan(values[~painted]).all() and np.isfinite(values[painted]).mean() > 0.95
    for name, columns in COLUMNS.items():
        assert (folder / f"{name}.csv").read_text("utf-8").startswith(columns + ",")
    assert {path.stem for path in folder.glob("points/*.png")} == {
        "bullseye_points",
        "densities",
        "densities_by_segment",
    }


def blocks(*languages):
    for page in PAGES:
        text = page.read_text("utf-8")
        for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if not languages or language in languages:
                yield page, language, code


def test_every_example_runs(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    names, ran = {}, 0
    for page, language, code in blocks("sh", "python", "csv"):
        if language == "csv":
            Path("cohort-sheet.csv").write_text(code)
        elif language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line)
                assert program == "dti-uncertainty"
                ran += line not in RUN_ELSEWHERE and bool(command(*arguments))
    assert ran >= 9 and "fit" in names
    check_the_demo(tmp_path / "demo-results")
    assert re.match(r"MD .*: 0\.3\d\d .* more than noise", command("compare", "my-heart", 11, 8))


def test_the_scripts_that_the_docs_name_exist_and_no_block_goes_unchecked():
    assert {language for _, language, _ in blocks()} == {"sh", "python", "csv", "console", "pycon"}
    for _, _, code in blocks("console"):
        for line in code.splitlines():
            assert (ROOT / line.split()[1]).is_file()
    text = "".join(page.read_text("utf-8") for page in PAGES)
    scripts = re.findall(r"\b(?:benchmarks|docs|sample_data|tests)/[\w/]+\.py", text)
    assert scripts and [name for name in scripts if not (ROOT / name).is_file()] == []
    assert (
        b"{demo,test}"
        in subprocess.run([sys.executable, ROOT / "tasks.py", "--help"], capture_output=True).stdout
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    for target, heading in links:
        linked = page.parent / (target or page.name)
        assert linked.exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in linked.read_text("utf-8").lower()


def test_the_manifest_is_valid():
    manifest = PluginManifest.from_distribution("napari-dti-uncertainty")
    manifest.validate_imports()
    assert [widget.display_name for widget in manifest.contributions.widgets] == [
        "Load",
        "Heart and error bars",
        "ADC bias",
    ]
