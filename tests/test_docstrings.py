"""Every public name says what it takes and what it returns, and its examples run."""

import doctest
import inspect
import re

import numpy as np
import pytest
import torch

import pipeline as bo

MAIN = ["run", "load_run", "plot_map", "two_rings", "MLP", "exact_gp", "hmc", "rgpr", "ood_metrics", "pac_bayes"]
MAIN += ["OODDetector", "NetworkDetector", "Scorer"]


def described(docstring):
    """The names that head an entry of the section Parameters."""
    from_parameters_on = docstring.partition("Parameters\n----------\n")[2]
    section = re.split(r"\n\n\w+\n-+\n", from_parameters_on)[0]
    names = set()
    for line in section.splitlines():
        if not line.startswith(" "):
            names.update(re.findall(r"\w+", line.partition(":")[0]))
    return names


@pytest.mark.parametrize("name", bo.__all__)
def test_each_parameter_and_the_result_are_described(name):
    public = getattr(bo, name)
    text = inspect.getdoc(public)
    is_class = inspect.isclass(public)
    assert "\n\n" in text
    if not (is_class and issubclass(public, Exception)):
        assert described(text) == set(inspect.signature(public).parameters)
    assert ("\nReturns\n-------\n" in text) != is_class


@pytest.mark.parametrize("name", ["OODDetector", "NetworkDetector", "Scorer", "Representation"])
def test_methods_mention_their_parameters(name):
    for method_name, method in vars(getattr(bo, name)).items():
        # scikit-learn adds the methods set_…_request.
        if not callable(method) or method_name.startswith(("_", "set_")):
            continue
        parameters = list(inspect.signature(method).parameters)[1:]
        missing = [parameter for parameter in parameters if f"`{parameter}`" not in method.__doc__]
        assert missing == [], method_name


@pytest.mark.parametrize("name", [name for name in bo.__all__ if name in MAIN or ">>>" in getattr(bo, name).__doc__])
def test_the_examples_run(name, run):
    torch.manual_seed(0)
    names = {"bo": bo, "np": np, "torch": torch}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(bo, name)), names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0
    assert attempted > 0
