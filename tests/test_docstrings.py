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


def described(text):
    """The names that head an entry of the section Parameters."""
    section = re.split(r"\n\n\w+\n-+\n", text.partition("Parameters\n----------\n")[2])[0]
    return {name for line in section.splitlines() if line[0] != " " for name in re.findall(r"\w+", line.split(":")[0])}


@pytest.mark.parametrize("name", bo.__all__)
def test_each_parameter_and_the_result_are_described(name):
    public = getattr(bo, name)
    text, is_class = inspect.getdoc(public), inspect.isclass(public)
    assert "\n\n" in text
    if not (is_class and issubclass(public, Exception)):
        assert described(text) == set(inspect.signature(public).parameters)
    assert ("\nReturns\n-------\n" in text) != is_class


@pytest.mark.parametrize("name", ["OODDetector", "NetworkDetector", "Scorer", "Representation"])
def test_methods_mention_their_parameters(name):
    methods = {key: own for key, own in vars(getattr(bo, name)).items() if callable(own) and key[0] != "_"}
    for key, method in ((key, own) for key, own in methods.items() if not key.startswith("set_")):
        missing = [own for own in list(inspect.signature(method).parameters)[1:] if f"`{own}`" not in method.__doc__]
        assert (key, missing) == (key, [])


@pytest.mark.parametrize("name", [name for name in bo.__all__ if name in MAIN or ">>>" in getattr(bo, name).__doc__])
def test_the_examples_run(name, run):
    torch.manual_seed(0)
    names = {"bo": bo, "np": np, "torch": torch}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(bo, name)), names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
