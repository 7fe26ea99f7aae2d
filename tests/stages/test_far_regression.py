import numpy as np
import pytest

from pipeline.datasets.uci_tables import with_far_inputs


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(5, 3, (150, 4))
    (tmp_path / "data/uci").mkdir(parents=True)
    np.savetxt(tmp_path / "data/uci/power-plant.txt", np.column_stack([x, x[:, 0] + random.normal(0, 0.5, 150)]))


@pytest.mark.usefixtures("table")
def test_rgpr_widens_a_regression_far_away_and_hardly_on_test_rows(run, tmp_path):
    data = with_far_inputs(tmp_path / "data", "power")
    assert (len(data.x_train), len(data.x_test)) == (120, 30)
    assert float(data.ood["far_away"].std()) == pytest.approx(2000, rel=0.05)
    metrics = run("experiment=rgpr_regression", "stage.tables=[power]", "repeats=1").metrics
    sds = metrics.query("metric == 'predictive_sd'").pivot(index="ood_set", columns="inference", values="value")
    assert sds["laplace"]["held_out"] == pytest.approx(0.5 / 3, rel=0.5)
    assert sds["rgpr"]["held_out"] == pytest.approx(sds["laplace"]["held_out"], rel=0.2)
    assert sds["rgpr"]["far_away"] > 2 * sds["laplace"]["far_away"]
