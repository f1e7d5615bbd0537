"""Read ZIP archives and NumPy arrays without trusting the sizes that they claim."""

import zipfile
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_size


def open_zip(file: Path | IO[bytes], limit: int) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    check_size("unpacked, the archive", sum(member.file_size for member in archive.infolist()), limit)
    return archive


def read_arrays(file: Path | IO[bytes], limit: int) -> dict[str, np.ndarray]:
    arrays = {}
    with open_zip(file, limit) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                major, _ = np.lib.format.read_magic(stream)
                header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
                shape, _, dtype = header(stream)
                check_size(f"by its header, {member.filename}", prod(shape) * dtype.itemsize, limit)
                if prod(shape) * dtype.itemsize > member.file_size:
                    raise WhyrlError(f"{member.filename} is cut short: it cannot hold an array of shape {shape}.")
                stream.seek(0)
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream, allow_pickle=False)
    return arrays
