"""Writes this folder's synthetic files with other people's libraries, which the project does not depend on.

It needs highdicom, plastimatch, dcmqi, rt-utils and nibabel. Run it in the folder `tests`, as
`PYTHONPATH=. python io/contours/make.py`.
"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import highdicom as hd
import nibabel as nib
import numpy as np
import pydicom
from dicom_series import structures, write_trace_series
from pydicom.sr.codedict import codes
from rt_utils import RTStructBuilder

HERE = Path(__file__).parent


def anonymous(image):
    """With the tags that these libraries insist on."""
    for keyword in (
        "PatientName",
        "PatientID",
        "PatientBirthDate",
        "AccessionNumber",
        "ReferringPhysicianName",
    ):
        setattr(image, keyword, "")
    del image.InstitutionName, image.ImageComments, image.SeriesDescription, image.ProtocolName
    image.update(
        {"PatientSex": "", "StudyID": "1", "StudyDate": "20000101", "PositionReferenceIndicator": ""}
    )


def with_highdicom(images, masks, kind):
    tissue = codes.SCT.Tissue
    described = [
        hd.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL") for n, name in enumerate(masks, 1)
    ]
    pixels = np.stack([mask.T for mask in masks.values()], axis=-1)
    if kind == "FRACTIONAL":
        pixels = np.where(pixels, 0.8, 0.2)
    uids = {
        "series_instance_uid": hd.UID(),
        "sop_instance_uid": hd.UID(),
        "series_number": 90,
        "instance_number": 1,
    }
    maker = dict.fromkeys(
        ("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"), "-"
    )
    hd.seg.Segmentation(images, pixels, kind, described, **uids, **maker).save_as(
        HERE / f"highdicom_{kind.lower()}.dcm"
    )


def with_rt_utils(folder, masks):
    built = RTStructBuilder.create_new(str(folder))
    for name, mask in masks.items():
        # It traces the centres of the outermost pixels, so the images are finer than the scan.
        built.add_roi(np.kron(mask, np.ones((8, 8, 1), bool)).transpose(1, 0, 2), name=name)
    built.save(str(HERE / "rt_utils.dcm"))


def finer(image):
    anonymous(image)
    row, column = np.reshape(image.ImageOrientationPatient, (2, 3))
    image.ImagePositionPatient = (image.ImagePositionPatient - 0.875 * (row + column)).round(6).tolist()
    image.PixelSpacing = [0.25, 0.25]
    image.set_pixel_data(np.zeros((128, 128), np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)


with TemporaryDirectory() as name:
    scratch, masks = Path(name), structures()
    apart = {name: masks[name] for name in ("Lesion", "Rim")}
    folder = write_trace_series(scratch / "images", 3, [0], edit=anonymous)
    images = [pydicom.dcmread(path) for path in sorted(folder.iterdir())]
    with_highdicom(images, masks, "BINARY")
    with_highdicom(images, apart, "FRACTIONAL")
    with_highdicom(images, apart, "LABELMAP")
    with_rt_utils(write_trace_series(scratch / "finer", 3, [0], edit=finer), masks)

    row, column = np.reshape(images[0].ImageOrientationPatient, (2, 3))
    lps = np.column_stack([2 * row, 2 * column, 5 * np.cross(row, column), images[0].ImagePositionPatient])
    affine = np.vstack([lps * [[-1], [-1], [1]], (0, 0, 0, 1)])
    (scratch / "masks").mkdir()
    for name, mask in apart.items():
        nib.save(nib.Nifti1Image(mask.astype(np.uint8), affine), scratch / f"masks/{name}.nii.gz")
    convert = [
        "--input-prefix",
        scratch / "masks",
        "--referenced-ct",
        folder,
        "--output-dicom",
        scratch / "rt",
    ]
    subprocess.run(["plastimatch", "convert", *convert], check=True)
    (HERE / "plastimatch.dcm").write_bytes(next((scratch / "rt").glob("rtss*")).read_bytes())

    tissue = {"CodeValue": "85756007", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Tissue"}
    segment = {"labelID": 1, "SegmentAlgorithmType": "MANUAL"} | dict.fromkeys(
        ("SegmentedPropertyCategoryCodeSequence", "SegmentedPropertyTypeCodeSequence"), tissue
    )
    segments = [[segment | {"SegmentLabel": name, "SegmentDescription": name}] for name in apart]
    (scratch / "meta.json").write_text(
        json.dumps({"SeriesNumber": "90", "InstanceNumber": "1", "segmentAttributes": segments})
    )
    inputs = ",".join(str(scratch / f"masks/{name}.nii.gz") for name in apart)
    options = [
        "--inputImageList",
        inputs,
        "--inputDICOMDirectory",
        folder,
        "--inputMetadata",
        scratch / "meta.json",
    ]
    subprocess.run(["itkimage2segimage", *options, "--outputDICOM", HERE / "dcmqi.dcm"], check=True)
