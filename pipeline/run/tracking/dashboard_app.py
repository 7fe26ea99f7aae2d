"""MLflow's server, made fit for thousands of metrics. `mlflow server --app-name bayes-ood` finds it."""

import json
from collections import Counter

from flask import Response, request
from mlflow.server import app as pages
from mlflow.server.fastapi_app import app

__all__ = ["app"]

# Only the browser's pages ask at this address. Programs ask at /api, and get every metric.
_LIST_OF_RUNS = "/ajax-api/2.0/mlflow/runs/search"
_MOST_NAMES = 200

# MLflow starts in its mode for language models, whose pages hide the runs.
# It keeps the mode in the browser's storage, which only a page of the same origin can set.
_LANDING = """<!doctype html>
<title>bayes-ood</title>
<script>
  localStorage.setItem("mlflow.workflowType_v1", JSON.stringify("machine_learning"));
  // Otherwise a chat panel opens, and takes a quarter of the window.
  localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
  location.replace("/" + location.hash);
</script>
"""


@pages.route("/bayes-ood")
def landing_page() -> str:
    return _LANDING


@pages.after_request
def with_fewer_metrics(response: Response) -> Response:
    """A list of runs draws a chart or a column for each metric's name, and thousands of those freeze the tab.

    So it gets the names that it sorts or filters by, and then those that the most runs share, the shortest first.
    """
    if request.path != _LIST_OF_RUNS or response.status_code != 200:
        return response
    content = json.loads(response.get_data())
    query = request.get_data(as_text=True)
    runs = [run["data"] for run in content.get("runs", []) if "metrics" in run.get("data", {})]
    counts = Counter(metric["key"] for run in runs for metric in run["metrics"])
    ranked = sorted(counts, key=lambda name: (name not in query, -counts[name], name.count("/"), name))
    kept = set(ranked[:_MOST_NAMES])
    for run in runs:
        run["metrics"] = [metric for metric in run["metrics"] if metric["key"] in kept]
    response.set_data(json.dumps(content))
    return response
