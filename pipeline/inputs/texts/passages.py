"""A text's passages: its sentences, of which very short ones are joined and very long ones cut."""

import re

_SHORTEST = 20
_LONGEST = 400
# Up to the end of a sentence or of a paragraph. Failing those, up to a space, or else anywhere.
_END = r"""[.!?…]["'”’)\]]*(?=\s)|[。！？]|\S(?=\s*\n\s*\n)"""
_WAYS = [
    rf"\S.{{{_SHORTEST - 2},{_LONGEST}}}?(?:{_END})",
    rf"\S.{{0,{_LONGEST}}}(?<=\S)(?=\s|\Z)",
    rf"\S{{1,{_LONGEST}}}",
]
_PASSAGE = re.compile("|".join(_WAYS), re.DOTALL)


def passages_of(text: str) -> list[str]:
    """In their order, and as the text spells them. Only the space between them is left out."""
    return _PASSAGE.findall(text.strip())
