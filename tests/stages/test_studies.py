import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import pipeline as bo
from pipeline.datasets.gaps import gap_table
from pipeline.datasets.split_mnist import digit_tasks
from pipeline.stages.common import tuning
from pipeline.stages.common.tuning import validation_loss

OTHERS = ["ensemble", "plain_ensemble", "anchored_ensemble", "repulsive_ensemble"]
OTHERS += ["vi", "dropout", "full_laplace", "swag", "sghmc"]
ONE_CASE = ["experiment=approximations", "budget=smoke", "~models.relu", "~stage.more_datasets.rings"]
USERS_TABLE = ["dataset=gap_table", "dataset.path=trial.csv", "dataset.target=response"]


def only(*kept):
    return [f"~inferences.{name}" for name in OTHERS if name not in kept]


def value(result, **labels):
    query = " and ".join(f"{column} == {label!r}" for column, label in labels.items())
    return result.metrics.query(query)["value"].item()


@pytest.fixture
def trial(tmp_path):
    """The response has a bump in the middle of the doses, and ignores the age."""
    random = np.random.default_rng(0)
    dose, age = random.uniform(-3, 3, 240), random.normal(50, 10, 240)
    response = dose + 4 * np.exp(-4 * dose**2) + random.normal(0, 0.1, 240)
    pd.DataFrame({"dose": dose, "age": age, "response": response}).to_csv(tmp_path / "trial.csv", index=False)
    return tmp_path / "trial.csv"


def test_any_stage_reports_the_predictions_in_a_gap_as_scikit_learn_makes_them(run, trial):
    result = run(*USERS_TABLE, "dataset.column=dose", "stage.bound=false")
    split = gap_table(trial, "response", "dose")
    peer = GaussianProcessRegressor(RBF(1.0), alpha=0.02, optimizer=None).fit(split.x_train, split.y_train)
    mean, std = peer.predict(split.ood["gap"], return_std=True)
    y = split.ood_targets["gap"].numpy()
    sd = np.sqrt(std**2 + 0.02)
    low, high = norm.interval(0.9, mean, sd)
    expected = {"nll": -norm.logpdf(y, mean, sd), "coverage": (low < y) & (y < high)}
    for metric, values in expected.items():
        assert value(result, metric=metric, ood_set="gap") == pytest.approx(values.mean())
    assert list(result.tables["ood_targets"]["ood_set"]) == ["held_out", "gap"]


def test_a_category_is_one_column_of_a_gap_split_however_it_is_typed(trial):
    table = pd.read_csv(trial)
    splits = []
    for sites in (["north", "south", "north"], ["north", "South ", "NORTH"]):
        table.assign(site=sites * 80).to_csv(trial, index=False)
        splits.append(gap_table(trial, "response"))
    assert splits[0].x_train.shape[1] == 4 and torch.equal(splits[0].x_train, splits[1].x_train)
    table.assign(site=[f"site {row % 80}" for row in range(240)]).to_csv(trial, index=False)
    assert gap_table(trial, "response", categorical=["site"]).x_train.shape[1] == 2 + 50 + 1


def test_the_study_of_gaps_splits_a_users_table_by_each_column_and_finds_the_costly_one(run, trial):
    result = run(
        "experiment=gap_splits", "budget=smoke", *USERS_TABLE, *only("swag"), "~models.erf_2", "~models.relu_2"
    )
    splits = pd.read_csv(result.folder / "splits.csv").set_index(["model", "column"])
    assert splits.loc[("relu", "dose"), "rmse_ratio"] > 5 > 2 > splits.loc[("relu", "age"), "rmse_ratio"]
    mean = value(result, metric="auroc", model="rbf", setting="all splits")
    assert mean == pytest.approx(splits.loc["rbf", "auroc"].mean())
    gain = value(result, metric="gain_over_neighbour", model="relu", setting="all splits")
    assert gain == pytest.approx(splits.loc["relu", "auroc"].mean() - splits.loc["neighbour", "auroc"].mean())
    assert list(result.tables["gap_methods"]["inference"]) == ["hmc", "swag"]


def test_the_floor_of_ten_members_is_the_error_of_the_sd_of_ten_normal_draws(run):
    """That is √(2 − 2c₄) = 0.234, with c₄ = 0.9727 the mean of that sd."""
    result = run(*ONE_CASE, "inference=exact", *only("plain_ensemble", "full_laplace"))
    floors = result.metrics.query("metric == 'distance_floor' and ood_set == 'far'").set_index("inference")["value"]
    assert floors.to_dict() == pytest.approx({"exact": 0, "plain_ensemble": 0.234, "full_laplace": 0}, abs=0.01)
    assert "plain ensemble" in (result.folder / "tables/approximations.md").read_text(encoding="utf-8")


def test_validation_chooses_a_setting_unless_the_user_has_and_a_divergence_does_not_count(run):
    words = [*ONE_CASE, "inference=exact", *only("dropout", "swag"), "budget.study.steps=300"]
    words += ["tuning.dropout.rate=[0.9,0.01,0.7]", "tuning.swag.step_share=[1e6,0.1]"]
    tuned, given = run(*words), run(*words, "inferences.dropout.rate=0.5")
    assert (value(tuned, metric="chosen_rate"), value(tuned, metric="chosen_step_share")) == (0.01, 0.1)
    assert "chosen_rate" not in set(given.metrics["metric"])
    with pytest.raises(bo.InputError, match=r"tuning\.dropout must give"):
        run(*words, "+tuning.dropout.speed=[1]")


def test_a_fit_that_has_not_converged_runs_longer_unless_the_user_has_set_its_steps(run):
    words = [*ONE_CASE, "inference=exact", *only("dropout"), "tuning.dropout.rate=[0.01]"]
    words.append("inferences.dropout.learning_rate=0.001")
    longer, given = run(*words, "budget.study.steps=60"), run(*words, "inferences.dropout.steps=60")
    assert value(longer, metric="chosen_steps") == 180 and "chosen_steps" not in set(given.metrics["metric"])
    accuracies = [value(result, metric="train_accuracy", inference="dropout") for result in (longer, given)]
    assert accuracies[0] > accuracies[1]


@pytest.mark.parametrize("likelihood", [bo.Bernoulli(), bo.Softmax()])
def test_the_validation_loss_of_classes_is_that_of_the_mean_probability(likelihood):
    data = bo.gaussian_mixture(test_size=20)
    posterior = bo.deep_ensemble(bo.MLP(width=5), data.x_train, data.y_train, likelihood, steps=12)
    f = posterior.function_draws(data.x_test)[0]
    odds = f[..., 1] - f[..., 0] if f.ndim == 3 else f
    expected = -torch.sigmoid(odds * data.y_test).mean(0).log().mean()
    loss = validation_loss(posterior, likelihood, data.y_train, (data.x_test, data.y_test))
    assert loss == pytest.approx(float(expected))


def test_the_controls_of_the_image_priors(run, tmp_path):
    words = ["experiment=image_priors", "budget=smoke", "stage.tasks=[]", "~models.conv", "~models.conv_pooled"]
    result = run(*words)
    data = digit_tasks(tmp_path / "data", train_size_of_all=40, test_limit=40)
    search = NearestNeighbors(n_neighbors=1, metric="cosine").fit(data.x_train)
    scores = np.concatenate([search.kneighbors(x)[0][:, 0] for x in (data.x_test, data.ood["fashion_mnist"])])
    auroc = value(result, metric="auroc", model="cosine_neighbour", ood_set="fashion_mnist")
    assert auroc == pytest.approx(roc_auc_score(np.arange(80) >= 40, scores))
    # On images of one length, a ReLU prior has one variance, and so the two scores agree.
    assert value(result, metric="relative_gain", model="relu_one_length", ood_set="fashion_mnist") == 0
    assert "the prior was fitted to the same data" in (result.folder / "tables/ten_digits.md").read_text("utf-8")

    untuned = run(*words, "models.rbf.lengthscale=3")
    evidence = [value(fits, metric="log_evidence", model="rbf") for fits in (result, untuned)]
    assert evidence[0] > evidence[1] and "l = 3" in (untuned.folder / "tables/ten_digits.md").read_text("utf-8")


def test_the_studies_in_full_answer_our_questions(run):
    claims = run("experiment=studies", "budget=smoke", "experiments=[image_priors]", "jobs=1").claims
    assert set(claims["kind"]) == {"question"}
    assert set(claims["verdict"]) == {"not comparable"}


def test_four_classes_under_the_softmax_get_a_map_and_an_accuracy_and_under_noise_a_hint(run):
    words = ["dataset=blobs", "dataset.train_size=40", "model=relu", "model.width=10", "budget=smoke"]
    for method in ("hmc", "laplace"):
        result = run(
            *words, "likelihood=softmax", f"inference={method}", "budget.hmc.warmup=20", "budget.mlp_epochs=200"
        )
        assert value(result, metric="test_accuracy") > 0.9 and result.figures
    assert "use likelihood=softmax" in (run(*words).folder / "run.json").read_text(encoding="utf-8")


def test_regions_come_from_the_config(run):
    result = run("dataset=rings", "dataset.regions={gap:[4.5,7.5],far:[15,inf]}", "stage=scores", "stage.repeats=1")
    assert list(result.metrics.query("metric == 'auroc'")["ood_set"]) == ["gap", "far"]
    radii = bo.two_rings(regions={"gap": (4.5, 7.5)}).ood["gap"].norm(dim=1)
    assert 4.5 <= radii.min() < 4.6 and 7.4 < radii.max() <= 7.5
    for regions, cause in (({"gone": (50, 60)}, "none of the map"), ({"turned": (2, 1)}, "rising"), ({}, "each name")):
        with pytest.raises(bo.InputError, match=cause):
            bo.blobs(regions=regions)


def test_later_seeds_keep_the_setting_that_the_first_has_chosen(run, monkeypatch):
    losses = iter([1.0, 0.0, 2.0, 5.0])
    monkeypatch.setattr(tuning, "validation_loss", lambda *given: next(losses))
    result = run(*ONE_CASE, "inference=exact", *only("dropout"), "repeats=2")
    assert list(pd.read_csv(result.folder / "seeds.csv").query("metric == 'chosen_rate'")["value"]) == [0.03, 0.03]
