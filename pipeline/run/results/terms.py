"""The terms that a report explains, each where it first appears."""

import re
from dataclasses import dataclass, field

# A region's name stands alone in a cell, or as an item of a label or a list.
_REGION = r"(?m)(^|[,:] |\(){}(?![ \w]\w)"
# Each term's pattern and its meaning.
_TERMS = {
    "OOD": (r"\bOOD\b", "out of distribution: unlike the inputs that a model has learnt from"),
    "prior": (r"\bpriors?\b", "what a Bayesian model assumes about its function before it sees data"),
    "posterior": (r"\b[Pp]osteriors?\b", "what a Bayesian model believes once it has seen the data"),
    "AUROC": (
        r"AUROC",
        "the chance that an OOD input scores higher than an ordinary one: 1 is perfect, and 0.5 is a guess",
    ),
    "AUPR": (r"AUPR", "the mean share of OOD inputs among the flagged ones, over all thresholds"),
    "FPR@95": (
        r"FPR@95",
        "the share of OOD inputs that pass a threshold which 95% of ordinary inputs pass (ID positive), or of ordinary "
        "inputs flagged where 95% of OOD inputs are (OOD positive). Lower is better",
    ),
    "GP": (r"\bGPs?\b", "a Gaussian process: a Bayesian model whose uncertainty has an exact formula"),
    "kernel": (
        r"\b[Kk]ernels?\b",
        "a GP's prior. It says how alike two inputs are. An infinitely wide network has one",
    ),
    "RBF": (r"\bRBF\b", "radial basis function: under it, two inputs are alike if they lie near each other"),
    "σ": (r"σ", "the standard deviation of a prediction, which measures its uncertainty"),
    "HMC, NUTS": (r"\b(HMC|NUTS)\b", "samplers that draw a finite network's weights from the true posterior"),
    "R-hat, ESS": (
        r"R-hat|\bESS\b",
        "checks of a sampler: R-hat should be near 1, and the effective sample size large",
    ),
    "MAP": (r"\bMAP\b", "the ordinary trained network, with a single set of weights"),
    "Laplace": (r"Laplace", "a quick Gaussian approximation of the posterior around a trained network"),
    "RGPR": (r"RGPR", "the ReLU-GP residual: added uncertainty that grows with the distance from the data"),
    "NLL": (r"\bNLL\b", "negative log-likelihood: how poorly the predicted probabilities fit. Lower is better"),
    "ECE": (r"\bECE\b", "expected calibration error: the mean gap between confidence and accuracy"),
    "MMD": (r"\bMMD", "maximum mean discrepancy: a distance between two sets of inputs"),
    "PAC-Bayes bound": (r"PAC-Bayes", "a limit on the error on new data, which holds with high probability"),
    "between": (_REGION.format("between"), "the OOD inputs in the gap between the two rings"),
    "centre": (_REGION.format("centre"), "the OOD inputs inside the inner ring"),
    "outside": (_REGION.format("outside"), "the OOD inputs beyond the range of the training inputs"),
    "near": (_REGION.format("near"), "the OOD inputs just beyond the clusters of training inputs"),
    "far": (_REGION.format("far"), "the OOD inputs well beyond those clusters"),
}


@dataclass
class Glossary:
    explained: set[str] = field(default_factory=set)

    def new_in(self, html: str) -> dict[str, str]:
        """The meanings of the terms in this part of a page that no earlier part has had."""
        text = re.sub(r"<pre>.*?</pre>|<[^>]*>", "\n", html, flags=re.DOTALL)
        meanings = {}
        for term, (pattern, meaning) in _TERMS.items():
            if term not in self.explained and re.search(pattern, text):
                meanings[term] = meaning
        self.explained |= set(meanings)
        return meanings
