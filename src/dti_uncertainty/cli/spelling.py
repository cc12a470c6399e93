"""Output in an encoding that lacks some signs, as redirected output on Windows does."""

import codecs
import io
import re
import sys
import unicodedata

PLAIN = {
    "−": "-",
    "–": "-",
    "×": "x",
    "÷": "/",
    "±": "+/-",
    "≥": ">=",
    "≤": "<=",
    "≈": "~",
    "→": "->",
    "√": "sqrt",
    "°": " deg",
    "Δ": "change in ",
    "λ": "lambda",
    "σ": "sigma",
}
POWER = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    if power := POWER.match(error.object, error.start):
        return "^" + unicodedata.normalize("NFKD", power[0]).replace("−", "-"), power.end()
    sign = error.object[error.start]
    without_accent = unicodedata.normalize("NFKD", sign).encode("ascii", "ignore").decode()
    return PLAIN.get(sign) or without_accent or "?", error.start + 1


def spell_out_missing_signs() -> None:
    """From now on, −1.2 × 10⁻³ is printed as -1.2 × 10^-3 wherever it must be."""
    codecs.register_error("spell_out", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell_out")
