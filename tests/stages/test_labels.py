"""A stage of the user's own brings its labels and its parts."""

import pytest

from pipeline.core.types import Metric, Quantity, StageResult, Table
from pipeline.run.results.outputs import labels_of_jobs
from pipeline.stages.common.stage import Stage
from pipeline.support.display import number, with_spread

RECALL = Quantity("recall", "share recalled", is_percentage=True)
RESTARTS = Quantity("restarts", is_count=True)


def recall(context, **settings):
    metrics = [RECALL.of(0.25, ood_set="cats"), RESTARTS.of(3), Metric("accuracy_in_metres", 0.5), Metric("auroc", 1)]
    table = Table("What was recalled.", [RECALL, RESTARTS, "accuracy_in_metres", "auroc"])
    return StageResult(metrics, {"recall": table}, labels={"ood_set": {"cats": "pictures of cats"}})


def test_tables_claims_and_the_record_take_their_words_from_the_metrics(run):
    claim = "+claims.high={source:Ours,kind:question,statement:High,select:{metric:recall},at_least:0.2}"
    result = run(f"stage._target_={__name__}.recall", claim)
    table = result.record.tables["recall"]
    assert table["columns"][1:] == ["share recalled, pictures of cats (%)", "restarts", "accuracy in metres", "AUROC"]
    assert table["rows"][0][1:] == ["25.00", "3", "0.500", "1.000"]
    assert result.claims.loc[0, ["quantity", "ours", "expected"]].tolist() == [
        "share recalled, pictures of cats",
        "25.00%",
        "at least 20% (our threshold)",
    ]
    stored = labels_of_jobs([result.record])
    assert stored.quantity("recall") == RECALL
    assert stored.of("ood_set", "cats") == "pictures of cats"


def test_a_sweep_has_words_for_a_posterior_with_rgpr():
    assert labels_of_jobs([]).of("inference", "hmc_rgpr") == "HMC + RGPR"


def test_a_reused_run_has_its_labels(run):
    first, again = (run("experiment=fig1", "budget=smoke").record for _ in range(2))
    assert again.reused_from
    assert (again.quantities, again.labels) == (first.quantities, first.labels)
    assert labels_of_jobs([again]).quantity("largest_std").heading == "largest σ"


class Halves(Stage):
    def __init__(self, **settings):
        pass

    def parts(self):
        return [lambda context: "first half", lambda context: "second half"]

    def __call__(self, context):
        return StageResult(summary=", ".join(part(context) for part in self.parts()))


def test_a_stage_with_parts_is_built_from_its_settings_and_run(run):
    assert run(f"stage._target_={__name__}.Halves").record.summary == "first half, second half"


@pytest.mark.parametrize(
    ("value", "text"), [(0.12345, "0.123"), (-0.0002, "−2e−04"), (0, "0.000"), (-123.4, "−123"), (99.5, "99.500")]
)
def test_a_number_has_the_digits_that_its_size_needs(value, text):
    assert number(Quantity("plain"), value) == text


def test_a_spread_has_the_digits_of_its_value():
    assert with_spread(Quantity("plain"), 0.5, 0.0001) == "0.500 ± 0.000"
    assert with_spread(Quantity("plain"), -130.04, 2) == "−130.0 ± 2.0"
