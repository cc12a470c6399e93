"""A synthetic Siemens diffusion series, with a known tensor and a made-up patient."""

from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid

IDENTIFYING_TAGS = {
    "PatientName": "Quillfeather^Zebedee",
    "PatientID": "PID8675309",
    "PatientBirthDate": "19570314",
    "AccessionNumber": "ACC5551212",
    "InstitutionName": "Marrowgate Infirmary",
    "ReferringPhysicianName": "Thistlewick^Odalys",
    "SeriesDescription": "dti_of_Quillfeather",
    "ProtocolName": "protocol_of_Quillfeather",
    "ImageComments": "Quillfeather moved",
    "StudyDate": "20190923",
}
# None of these may appear in any output.
IDENTIFIERS = (
    "Quillfeather",
    "Zebedee",
    "8675309",
    "19570314",
    "5551212",
    "Marrowgate",
    "Thistlewick",
    "20190923",
)
TENSOR_RAS = 1e-3 * np.array([[1.5, 0.3, -0.2], [0.3, 1.1, 0.15], [-0.2, 0.15, 0.8]])
SHAPE = (16, 16, 3)

_HALF = [
    (1, 0, 1),
    (-1, 0, 1),
    (0, 1, 1),
    (0, 1, -1),
    (1, 1, 0),
    (-1, 1, 0),
    (1, 1, 1),
    (1, -1, 1),
    (1, 1, -1),
]
_ENCODINGS = [(0, np.zeros(3))] + [(600, np.array(g) / np.linalg.norm(g)) for g in _HALF * 2]
_ALONG_ROW, _ALONG_COLUMN = np.array([0.8, 0.6, 0.0]), np.array([-0.576, 0.768, 0.28])  # oblique, in LPS
_NORMAL = np.cross(_ALONG_ROW, _ALONG_COLUMN)
VOLUMES = len(_ENCODINGS)


def position(height, sideways=0.0):
    """In LPS, of a slice that lies some mm above the first."""
    return (np.array([-20, -10, 5]) + height * _NORMAL + sideways * _ALONG_ROW).round(6).tolist()


def _pixels(volume, b_factor, spoiler_b, random):
    b, direction_lps = _ENCODINGS[volume]
    if b == 0:
        b, direction_lps = spoiler_b, (_ALONG_ROW + _ALONG_COLUMN + _NORMAL) / np.sqrt(3)
    direction = direction_lps * (-1, -1, 1)
    signal = 4000 * np.exp(-b * b_factor * direction @ TENSOR_RAS @ direction)
    return random.normal(signal, 20, SHAPE[:2]).round().astype(np.uint16)


def _image(number, volume, instance, height, pixels):
    b, direction_lps = _ENCODINGS[volume]
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    image.update(
        IDENTIFYING_TAGS
        | {
            "SOPClassUID": MRImageStorage,
            "SOPInstanceUID": generate_uid(entropy_srcs=[f"{number} {instance}"]),
            "SeriesInstanceUID": generate_uid(entropy_srcs=[f"series {number}"]),
            "StudyInstanceUID": generate_uid(entropy_srcs=["study"]),
            "StudyTime": "101500",
            "Modality": "MR",
            "Manufacturer": "SIEMENS",
            "ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE"],
            "PatientPosition": "HFS",
            "SeriesNumber": number,
            "AcquisitionNumber": volume + 1,
            "InstanceNumber": instance,
            "RepetitionTime": 3000,
            "EchoTime": 60,
            "ImageOrientationPatient": [*_ALONG_ROW, *_ALONG_COLUMN],
            "ImagePositionPatient": position(height),
            "PixelSpacing": [2, 2],
            "SliceThickness": 5,
        }
    )
    siemens = image.private_block(0x0019, "SIEMENS MR HEADER", create=True)
    siemens.add_new(0x0C, "IS", b)
    siemens.add_new(0x0E, "FD", direction_lps.tolist())
    image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
    return image


def _item(**tags):
    item = Dataset()
    item.update(tags)
    return [item]


def _enhanced(images):
    """One volume's slices as one file, as Siemens' XA software writes them."""
    whole, frames = images[0], []
    for k, image in enumerate(images):
        volume = int(image.AcquisitionNumber)
        direction = _item(DiffusionGradientOrientation=list(image[0x0019100E].value))
        frames += _item(
            MREchoSequence=_item(EffectiveEchoTime=float(image.EchoTime)),
            MRDiffusionSequence=_item(
                DiffusionDirectionality="DIRECTIONAL",
                DiffusionGradientDirectionSequence=direction,
                DiffusionBValue=float(image[0x0019100C].value),
            ),
            CardiacSynchronizationSequence=_item(
                RRIntervalTimeNominal=float(image.get("NominalInterval", 0))
            ),
            FrameContentSequence=_item(
                InStackPositionNumber=k + 1,
                TemporalPositionIndex=volume,
                DimensionIndexValues=[1, k + 1, volume],
            ),
            PlanePositionSequence=_item(ImagePositionPatient=image.ImagePositionPatient),
            PlaneOrientationSequence=_item(ImageOrientationPatient=image.ImageOrientationPatient),
            PixelMeasuresSequence=_item(SliceThickness=5, SpacingBetweenSlices=5, PixelSpacing=[2, 2]),
        )
    shared = _item(MRTimingAndRelatedParametersSequence=_item(RepetitionTime=whole.RepetitionTime))
    whole.PixelData = b"".join(image.PixelData for image in images)
    whole.remove_private_tags()
    for tag in [
        "EchoTime",
        "RepetitionTime",
        "NominalInterval",
        "ImagePositionPatient",
        "ImageOrientationPatient",
    ]:
        whole.pop(tag, None)
    whole.SOPClassUID, whole.SoftwareVersions, whole.InstanceNumber = (
        EnhancedMRImageStorage,
        "syngo MR XA30",
        volume,
    )
    whole.NumberOfFrames = len(images)
    whole.SharedFunctionalGroupsSequence, whole.PerFrameFunctionalGroupsSequence = shared, frames
    return whole


def write_dicom_series(
    folder, number=7, heights=(0, 5, 10), edit=None, b_factors=1.0, spoiler_b=0.0, storage="volume by volume"
):
    """Write 19 volumes at an SNR of 200, in files named after the patient, and return the folder.

    `edit(image, volume, k)` changes each header. The true b is the nominal one times `b_factors`, which is
    (slices, volumes). `storage` may also be "slice by slice" or "enhanced".
    """
    folder, random = Path(folder), np.random.default_rng(number)
    folder.mkdir(parents=True, exist_ok=True)
    b_factors = np.broadcast_to(b_factors, (len(heights), VOLUMES))
    for volume in range(VOLUMES):
        images = []
        for k, height in enumerate(heights):
            instance = k * VOLUMES + volume if storage == "slice by slice" else volume * len(heights) + k
            pixels = _pixels(volume, b_factors[k, volume], spoiler_b, random)
            images.append(_image(number, volume, instance + 1, height, pixels))
            if edit:
                edit(images[-1], volume, k)
        for k, image in enumerate([_enhanced(images)] if storage == "enhanced" else images):
            image.save_as(folder / f"Quillfeather.{number}.{volume}.{k}.dcm", enforce_file_format=True)
    return folder


TRACE_ADC = 1.1e-3


def write_trace_series(folder, number, bvals, kind="TRACEW", value=None, edit=None):
    """Three slices of trace images, or of something that the scanner calculated, whose voxels all have a `value`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for volume, b in enumerate(bvals):
        for k in range(SHAPE[2]):
            pixels = np.full(SHAPE[:2], round(value or 4000 * np.exp(-b * TRACE_ADC)), np.uint16)
            image = _image(number, 0, volume * SHAPE[2] + k + 1, 5 * k, pixels)
            image.ImageType = ["DERIVED", "PRIMARY", "DIFFUSION", kind, *["MFSPLIT"] * (number > 1000)]
            image.SequenceName, image[0x0019100C].value = f"*ep_b{b:.0f}t", int(b)
            image.SoftwareVersions = "syngo MR XA30" if number > 1000 else "syngo MR E11"
            image.FrameOfReferenceUID = "1.2.826.0.1.3680043.8.498.1"
            del image[0x0019100E]
            if edit:
                edit(image)
            image.save_as(folder / f"{number}.{volume}.{k}.dcm", enforce_file_format=True)
    return folder


def structures():
    """By DICOM's column, row and slice. The rim has a hole and skips a slice, and the organ holds the lesion."""
    lesion, rim, organ = np.zeros((3, *SHAPE), bool)
    lesion[2:5, 3:7, :2] = lesion[5, 3, 0] = organ[1:7, 1:9] = rim[9:15, 8:15, ::2] = True
    rim[11:13, 10:13] = False
    return {"Lesion": lesion, "Rim": rim, "Organ": organ}
