"""A synthetic Siemens diffusion series, with a known tensor and a made-up patient."""

from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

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


def _image(number, volume, k, noise):
    b, direction_lps = _ENCODINGS[volume]
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    position = np.array([-20, -10, 5]) + 5 * k * np.cross(_ALONG_ROW, _ALONG_COLUMN)
    image.update(
        IDENTIFYING_TAGS
        | {
            "SOPClassUID": MRImageStorage,
            "SOPInstanceUID": generate_uid(entropy_srcs=[f"{number} {volume} {k}"]),
            "SeriesInstanceUID": generate_uid(entropy_srcs=[f"series {number}"]),
            "StudyInstanceUID": generate_uid(entropy_srcs=["study"]),
            "StudyTime": "101500",
            "Modality": "MR",
            "Manufacturer": "SIEMENS",
            "ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE"],
            "PatientPosition": "HFS",
            "SeriesNumber": number,
            "AcquisitionNumber": volume + 1,
            "InstanceNumber": volume * SHAPE[2] + k + 1,
            "RepetitionTime": 3000,
            "EchoTime": 60,
            "ImageOrientationPatient": [*_ALONG_ROW, *_ALONG_COLUMN],
            "ImagePositionPatient": position.round(6).tolist(),
            "PixelSpacing": [2, 2],
            "SliceThickness": 5,
        }
    )
    siemens = image.private_block(0x0019, "SIEMENS MR HEADER", create=True)
    siemens.add_new(0x0C, "IS", b)
    siemens.add_new(0x0E, "FD", direction_lps.tolist())
    direction = direction_lps * (-1, -1, 1)
    signal = 4000 * np.exp(-b * direction @ TENSOR_RAS @ direction) + noise
    image.set_pixel_data(signal.round().astype(np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
    return image


def write_dicom_series(folder, number=7):
    """Write 19 volumes at an SNR of 200, in files named after the patient, and return the folder."""
    folder, random = Path(folder), np.random.default_rng(number)
    folder.mkdir(parents=True, exist_ok=True)
    for volume, k in np.ndindex(len(_ENCODINGS), SHAPE[2]):
        image = _image(number, volume, k, random.normal(0, 20, SHAPE[:2]))
        image.save_as(folder / f"Quillfeather.{number}.{volume}.{k}.dcm", enforce_file_format=True)
    return folder
