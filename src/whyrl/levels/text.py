"""Files that people type or save, as text."""

import charset_normalizer

from whyrl.core.errors import WhyrlError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decoded(data: bytes) -> str:
    # A grid of symbols is all "mess" to a detector of prose, so no amount of it rules an encoding out.
    match = charset_normalizer.from_bytes(data, threshold=1e9, cp_isolation=ENCODINGS).best()
    if match is None:
        raise WhyrlError("it is not text. Save it as UTF-8.")
    return str(match)
