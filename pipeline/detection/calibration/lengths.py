"""What a text's length alone adds to its score."""

from typing import NamedTuple

import numpy as np

_TAIL_SHARE = 0.2
# Without this share of texts on either side of one window's length, no trend between them is fitted.
_LEAST_SHARE = 0.1


class LengthEffect(NamedTuple):
    """β log max(L, 1) + γ log min(L, 1), for a text of L windows.

    By chance alone, the highest of L scores grows as β log L, where β is the scale of their exponential tail. And
    part of a window looks less typical than a full one, which γ follows down to the `shortest` text that it has seen.
    """

    tail_scale: float = 0.0
    slope: float = 0.0
    shortest: float = 1.0

    @classmethod
    def of(cls, scores: np.ndarray, lengths: np.ndarray) -> "LengthEffect":
        """From the finite scores of ordinary texts. γ is that of least squares."""
        effect = cls()
        if min(np.mean(lengths < 1), np.mean(lengths > 1)) >= _LEAST_SHARE:
            slope = np.polyfit(np.log(np.minimum(lengths, 1)), scores, 1)[0]
            effect = cls(slope=float(slope), shortest=float(lengths.min()))
        levelled = scores - effect.at(lengths)
        start = np.quantile(levelled, 1 - _TAIL_SHARE)
        excess = levelled[levelled >= start] - start
        # An error in β grows with the length, so it is taken two standard errors high.
        return effect._replace(tail_scale=float(excess.mean() * (1 + 2 / np.sqrt(len(excess)))))

    def at(self, lengths: np.ndarray) -> np.ndarray:
        of_long_texts = self.tail_scale * np.log(lengths.clip(min=1))
        of_short_texts = self.slope * np.log(lengths.clip(self.shortest, 1))
        return of_long_texts + of_short_texts
