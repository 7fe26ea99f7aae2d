"""The dashboard and the reports in Chromium, on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.run.tracking.tracker import MlflowClient, Tracker
from tests.helpers import COMMAND, all_runs

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page.set_default_timeout(120_000)
        yield page


@pytest.fixture
def dashboard():
    """Starts it on a folder, and returns the link that it prints."""
    servers = []

    def start(outputs):
        with socket.create_server(("127.0.0.1", 0)) as free:
            command = [COMMAND, "dashboard", f"paths.outputs={outputs}", "--port", str(free.getsockname()[1])]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True))
        return next(line.split()[1] for line in servers[0].stdout if line.startswith("Dashboard: "))

    yield start
    for server in servers:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()


def test_from_the_link_to_a_run_and_back_by_the_breadcrumb(page, dashboard, tmp_path, quick_stores):
    for name in ("first", "second", "third"):
        tracker = Tracker(tmp_path, name, None)
        tracker.log_series({f"{name}/set {count}/auroc": [0.5] for count in range(900)} | {"between/auroc": [0.7]})
        tracker.close("FINISHED")
    link = dashboard(tmp_path)
    page.goto(link)
    page.locator("a", has_text="second").first.click()
    breadcrumb = page.locator("a[href$='/runs']", has_text="bayes-ood")
    page.locator("a", has_text="second/set 0/auroc").wait_for()
    breadcrumb.click()
    page.locator("a", has_text="third").first.wait_for()
    assert re.search(r"#/experiments/\d+/runs(\?|$)", page.url)
    assert page.evaluate("localStorage['mlflow.workflowType_v1']") == '"machine_learning"'

    address = link.partition("/bayes-ood")[0]
    listed = page.request.post(f"{address}/ajax-api/2.0/mlflow/runs/search", data={"experiment_ids": ["1"]})
    names = {metric["key"] for run in listed.json()["runs"] for metric in run["data"]["metrics"]}
    assert (len(names), "between/auroc" in names) == (200, True)
    assert [len(run.data.metrics) for run in all_runs(MlflowClient(address))] == [901] * 3


@pytest.mark.draws
def test_a_report_on_a_phone_and_in_a_frame(page, run):
    report = run("dataset=rings", "model=relu", "stage.grid=11").folder / "report.html"
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(report.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for close in (lambda: page.keyboard.press("Escape"), page.get_by_role("button", name="Close").click):
        page.locator("button.picture").click()
        expect(page.locator("dialog img")).to_be_visible()
        close()
        expect(page.locator("dialog img")).to_be_hidden()
    table = page.locator("#run-tables-detection .scroll")
    assert table.evaluate("box => { box.scrollLeft = 1000; return box.scrollLeft }") > 0
    label = table.get_by_role("rowheader").first
    assert ("ReLU" in label.inner_text(), label.bounding_box()["x"] >= 0) == (True, True)

    expect(page.locator("#framed")).to_be_hidden()
    # As MLflow shows it.
    Path("frame.html").write_text("<iframe sandbox='allow-scripts'></iframe>")
    page.goto(Path("frame.html").resolve().as_uri())
    show = "(frame, html) => frame.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
    page.locator("iframe").evaluate(show, report.read_text().replace("<h1>", '<a href="#run">down</a><h1>'))
    frame = page.frame_locator("iframe")
    expect(frame.locator("#framed")).to_be_visible()
    frame.get_by_text("down", exact=True).click()
    expect(frame.locator("#run h2")).to_be_in_viewport()
    assert frame.locator("a[href]:not([href^='#'])").count() == 0


@pytest.mark.draws
def test_a_reproductions_report_leads_from_a_claim_to_its_panel_and_on_to_the_file(page, run):
    folder = run("reproduce", "experiments=[density_link]", "budget=smoke", "jobs=1").folder
    page.goto((folder / "report.html").as_uri())
    figure = page.locator("#density_link-figures-density_link")
    expect(figure).not_to_be_in_viewport()
    page.locator("nav").get_by_role("link", name="Section C").click()
    page.locator("#density_link").get_by_role("link", name="our panel (a)").first.click()
    expect(page.locator(".panel:target")).to_be_in_viewport()
    width = figure.locator("img").evaluate("image => image.naturalWidth")
    assert width > 500

    figure.get_by_role("link", name="png").click()
    page.wait_for_url((folder / "density_link/figures/density_link.png").as_uri())
    assert page.locator("img").evaluate("image => image.naturalWidth") == width
