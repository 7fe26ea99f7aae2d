import pytest

from tests.stages.figures import save_placeholders


@pytest.fixture(autouse=True)
def placeholder_figures(request, monkeypatch):
    if not request.node.get_closest_marker("draws"):
        save_placeholders(monkeypatch)
