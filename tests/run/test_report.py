import re
import shutil

from tests.helpers import ROOT, all_runs, mlflow_client


def test_the_report_opens_with_findings_needs_no_network_and_is_rebuilt_from_the_folders(cli, tmp_path):
    assert cli("reproduce", "experiments=[table1,density_link]", "repeats=1", "jobs=1")[0] == 0
    (path,) = tmp_path.glob("outputs/runs/*/report.html")
    page = path.read_text()
    assert re.search(r'<td><span class="badge (\w+)', page)[1] == "differs"
    order = [
        "unlike its training data?",
        "1 differs</a>",
        "better one at predicting",
        "Contents",
        "<dt>PAC-Bayes bound",
    ]
    order += [
        "The papers' claims</h3>",
        "never negative",
        "Our own questions and checks</h3>",
        "is weaker by",
        "Started",
    ]
    assert sorted(order, key=page.index) == order
    assert page.count("<dt>PAC-Bayes bound") == 1
    assert re.search(r'never negative.*?href="([^"]*)', page, re.DOTALL)[1] == "#density_link-tables-density_link"
    links = set(re.findall(r'(?:src|href)="(?!data:)([^"]*)', page))
    assert {"#density_link-figures-density_link-panel-a", "#table1-tables-table1", "table1/tables/table1.tex"} < links
    for link in links:
        assert f'id="{link[1:]}"' in page if link.startswith("#") else (path.parent / link).is_file()
    for text in ("data:image/png", "bayes-ood experiment=table1", "(8.849 ± 0.119)", "SHA-256", "Henning", "Kristiadi"):
        assert text in page
    assert ("−27.595 ± 1.171" in page, "2-layer ReLU" in page, "relu_2" in page) == (True, True, False)
    assert "| Section C | The weights" in (path.parent / "verdicts.md").read_text()
    client = mlflow_client(tmp_path / "outputs")
    (parent,) = (run for run in all_runs(client) if run.info.run_name == "reproduce")
    assert "report.html" in [file.path for file in client.list_artifacts(parent.info.run_id)]

    path.unlink()
    assert cli("report")[0] == 0
    assert path.read_text() == page
    shutil.rmtree(path.parent / "table1")
    assert cli("report", path.parent)[0] == 0
    assert "its folder is gone" in path.read_text()


def test_without_runs_there_is_advice(cli):
    for command in ("report", "dashboard"):
        code, printed = cli(command)
        assert code == 1
        assert "holds no runs yet" in printed


def test_a_run_folder_of_format_version_1_opens(cli, tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/run-v1", tmp_path / "run")
    assert cli("report", "run")[0] == 0
    page = (tmp_path / "run/report.html").read_text()
    for text in ("Table 1: PAC-Bayes bounds", "(8.849)", "badge agrees", "bayes-ood experiment=table1"):
        assert text in page
    assert "'-27.595" in (tmp_path / "run/claims.csv").read_text()
    assert "&#39;-" not in page


def test_a_claim_leads_to_its_number_and_a_kernels_row_has_no_width(run):
    result = run("experiment=fig2", "budget=smoke")
    assert result.claims.set_index("claim")["shown_in"]["cosine_detects"] == "tables/detection"
    rows = [row[:2] for row in result.record.tables["quality"]["rows"] if "ReLU" in row[0]]
    assert [name.rpartition(", ")[2] for name, _ in rows] == ["infinite width", "width 100", "width 5"]
