"""A method that an audit compares."""

from dataclasses import dataclass

from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.network_views import PATCHES, WHOLE
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.stored.settings import Packer
from pipeline.support.errors import InputError

# Kinds of method, as the column `inference` has them. The other kinds are inference methods for a prior.
VIEWS = "views"
LOCAL = "local"
EXACT = "exact"
BASELINE = "baseline"
LAYER = "layer"
# Of the default for pictures. Each is a kind of its own.
HALVES = (WHOLE, PATCHES)


@dataclass(frozen=True)
class Entry:
    """A scorer with its labels in the tables. `predicting` is a GP that gives its predictions."""

    name: str
    inference: str
    scorer: Scorer
    predicting: GPScorer | None = None

    @property
    def can_be_saved(self) -> bool:
        try:
            Packer().pack(self.scorer)
        except InputError:
            return False
        return True
