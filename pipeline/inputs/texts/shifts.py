"""The ways in which texts go wrong, for an audit that has no OOD examples."""

import random

SHIFT_WORDS = {
    "shuffled words": "the same words in a random order",
    "other script": "Cyrillic or Greek letters for Latin ones, and Latin ones for any others",
}

_LATIN = "abcdefghijklmnopqrstuvwxyz"
_OTHER_SCRIPTS = ["абцдефгхийклмнопярстувшжыз", "αβψδεφγηιξκλμνοπϙρστυωςχθζ"]


def _in_script(text: str, script: str) -> str:
    letters = {letter: _LATIN[ord(letter) % len(_LATIN)] for letter in text if letter.isalpha()}
    letters.update(zip(_LATIN, script, strict=True))
    return "".join(letters.get(letter, letter) for letter in text)


def shifted_texts(text: str, seed: str) -> dict[str, str]:
    """Under the names of the shifts. One that leaves the text as it is, as with a single word, is left out."""
    generator = random.Random(seed)
    script = generator.choice(_OTHER_SCRIPTS)
    words = text.split()
    shifts = {
        "shuffled words": " ".join(generator.sample(words, len(words))),
        "other script": _in_script(text.lower(), script),
    }
    return {name: shifted for name, shifted in shifts.items() if shifted.lower() != text.lower()}
