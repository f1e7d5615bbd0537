"""Files that people type or save, as text."""

import charset_normalizer

from whyrl.core.errors import WhyrlError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # The last fits almost any bytes.


def decoded(data: bytes) -> str:
    # A grid of symbols is all "mess" to a detector of prose, so no amount of it rules an encoding out.
    matches = charset_normalizer.from_bytes(data, threshold=1e9, cp_isolation=ENCODINGS)
    if not matches:
        raise WhyrlError("it is not text. Save it as UTF-8.")
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding))
    return str(match).replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")
