"""Patches, maps and passages."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from PIL import Image
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from torch.nn.functional import normalize

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.detection.patch_store import Patches, Shelf
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.scorers.patches import PatchGP, coreset
from pipeline.encoders.hub import locate
from pipeline.inputs.texts.passages import passages_of
from pipeline.stages.defects.patchcore import PatchCore
from tests import encoders
from tests.helpers import all_runs, mlflow_client

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WIDTH, HEIGHT = 96, 48


@pytest.fixture(scope="module", params=["transformer", "convolutional"])
def encoder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    torch.manual_seed(0)
    if request.param == "transformer":
        network = hf.ViTModel(hf.ViTConfig(image_size=48, patch_size=4, **encoders.SIZES))
    else:
        network = hf.ResNetModel(hf.ResNetConfig(embedding_size=16, hidden_sizes=[16, 24, 32], depths=[1, 1, 1]))
    network.save_pretrained(folder)
    hf.ViTImageProcessorPil(size={"height": 48, "width": 48}).save_pretrained(folder)
    return folder


def plate(seed, blot=None):
    """A noisy surface, with any blot at this row and column."""
    random = np.random.default_rng(seed)
    pixels = np.array([170, 120, 60]) + random.normal(0, 4, 3) + random.normal(0, 8, (HEIGHT, WIDTH, 3))
    if blot:
        pixels[blot[0] - 3 : blot[0] + 3, blot[1] - 5 : blot[1] + 5] = 0, 60, 255
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def detector(encoder):
    return bo.NetworkDetector(encoder).fit(list(map(plate, range(100))))


def test_the_peak_of_a_map_is_on_the_blot_and_an_ordinary_map_is_calm(detector, tmp_path):
    blots = [(8, 12), (38, 20), (10, 84)]
    pictures = [plate(200 + place, blot) for place, blot in enumerate(blots)]
    maps = detector.locate([*pictures, b"no picture", plate(300).resize((30, 70))])
    assert [values.shape for values in maps] == [(HEIGHT, WIDTH)] * 3 + [(0, 0), (70, 30)]
    for values, blot in zip(maps, blots, strict=False):
        assert (np.abs(np.subtract(np.unravel_index(values.argmax(), values.shape), blot)) <= (7, 13)).all()
        assert values.max() > 1.4
    assert detector.assess(pictures)["flag"].all()
    assert np.median([values.max() for values in detector.locate(list(map(plate, range(300, 330))))]) < 1
    detector.save(tmp_path / "saved")
    np.testing.assert_allclose(bo.load_detector(tmp_path / "saved").locate(pictures[1])[0], maps[1], rtol=1e-2)


@pytest.mark.parametrize("encoder", ["transformer"], indirect=True)
def test_a_transformers_patches_are_the_sum_of_an_early_a_late_and_its_last_block(encoder, tmp_path):
    network = hf.ViTModel(hf.ViTConfig.from_pretrained(encoder, num_hidden_layers=8)).eval()
    processor = hf.ViTImageProcessorPil.from_pretrained(encoder)
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    [grid] = Pretrained.named(locate(tmp_path)).with_patches().read([plate(0)]).patches
    with torch.no_grad():
        result = network(**processor(plate(0), return_tensors="pt"), output_hidden_states=True)
    blocks = [result.hidden_states[2], result.hidden_states[6], result.last_hidden_state]
    expected = normalize(sum(normalize(block[0, 1:]) for block in blocks))
    np.testing.assert_allclose(grid.flatten(0, 1), expected, atol=1e-3)


def test_a_detector_without_patches_says_to_fit_again(tiny_vit):
    pictures = list(map(plate, range(80)))
    with pytest.raises(bo.InputError, match="fit it again"):
        bo.NetworkDetector(tiny_vit, "whole").fit(pictures).locate(pictures)
    x = normal(seeded(0), 200, 2)
    network = torch.nn.Sequential(torch.nn.Linear(2, 5), torch.nn.ReLU(), torch.nn.Linear(5, 2))
    with pytest.raises(bo.InputError, match="pictures and texts"):
        bo.NetworkDetector(network).fit(x[:100], x[100:]).locate(x)
    with pytest.raises(bo.InputError, match="needs the patches of pictures"):
        bo.NetworkDetector(network, "patches").fit(x[:100], x[100:])


@pytest.fixture
def scored_folder(detector, cli):
    """Two of its pictures would give their overlays one name."""
    Path("new/deep").mkdir(parents=True)
    for place, name in enumerate(["a.jpg", "a.jpg.png", "deep/b.png"]):
        plate(200 + place, (10, 84)).save(f"new/{name}")
    for place in range(8):
        plate(300 + place).save(f"new/good{place}.png")
    Path("new/broken.png").write_bytes(b"no picture")
    detector.save("saved")
    return {path: path.read_bytes() for path in Path("new").rglob("*.*")}


def test_score_writes_an_overlay_for_each_flagged_picture(cli, scored_folder):
    for _ in range(2):
        code, printed = cli("score", "saved", "new", "--maps", "maps", "--out", "scores.csv")
        assert code == 0, printed
    flagged = set(pd.read_csv("scores.csv").query("flag")["path"])
    written = {path.relative_to("maps").as_posix() for path in Path("maps").rglob("*.*")}
    assert written == flagged - {"broken.png", "a.jpg"} | {"a.jpg.png.png"}
    assert "deep/b.png" in written
    changed = (np.asarray(Image.open("maps/deep/b.png")) != np.asarray(Image.open("new/deep/b.png"))).any(2)
    assert changed[10, 84]
    assert changed[:, :40].mean() < 0.1


@pytest.mark.parametrize("encoder", ["transformer"], indirect=True)
def test_overlays_replace_no_other_file_and_stay_in_their_folder(cli, scored_folder):
    for folder in ("linked", "hard/deep", "own/deep", "elsewhere"):
        Path(folder).mkdir(parents=True)
    Path("linked/deep").symlink_to("../elsewhere")
    os.link("new/deep/b.png", "hard/deep/b.png")
    plate(0).save("own/deep/b.png")
    causes = {"new": "within", "new/maps": "within", "linked": "a link", "hard": "one of the inputs"}
    for folder, cause in (causes | {"own": "no overlay", "saved": "is a file"}).items():
        code, printed = cli("score", "saved", "new", "--maps", folder)
        assert (code, cause in printed) == (1, True), printed
    assert "one of the inputs" in cli("score", "saved", "new/deep/b.png", "--maps", "new/deep")[1]
    assert {path: path.read_bytes() for path in Path("new").rglob("*.*")} == scored_folder
    assert list(Path("elsewhere").iterdir()) == []


@pytest.mark.parametrize("encoder", ["transformer"], indirect=True)
def test_an_audit_keeps_its_maps_under_any_choice_and_logs_its_headline_alone(cli, encoder, tmp_path):
    for folder, pictures in {"good": map(plate, range(100)), "bad": (plate(n, (9, 20)) for n in range(8))}.items():
        Path(folder).mkdir()
        for place, picture in enumerate(pictures):
            picture.save(f"{folder}/{place}.png")
    words = ["dataset=images", "dataset.path=good", "dataset.ood_path=bad", f"dataset.encoder={encoder}"]
    code, printed = cli("experiment=audit", "budget=smoke", *words, "stage.choose=whole", "hydra.run.dir=run")
    assert code == 0, printed
    assert bo.load_detector("run").locate(plate(200, (9, 20)))[0][9, 20] > 1
    assert {"views", "whole", "patches"} < set(bo.load_run("run").metrics["model"])
    assert "Your OOD examples: bad" in Path("run/report.html").read_text()
    client = mlflow_client(tmp_path / "outputs")
    [run] = all_runs(client)
    assert "whole/whole/bad/auroc" in run.data.metrics
    assert len(run.data.metrics) < 20
    assert "gallery.json" not in [file.path for file in client.list_artifacts(run.info.run_id)]


def test_the_strange_passage_of_a_text_scores_highest(tiny_bert):
    ordinary = [f"{text}." for text, _ in encoders.texts(200)]
    detector = bo.NetworkDetector(tiny_bert).fit(ordinary)
    sentences = [*(f"{text}." for text, _ in encoders.texts(6, 1)), f"{encoders.STRANGE}.", ordinary[0]]
    passages, of_empty, of_one = detector.locate([" ".join(sentences), "", ordinary[1]])
    assert [text for text, _ in passages] == sentences
    assert max(passages, key=lambda passage: passage.score).text == sentences[-2]
    assert of_empty == []
    assert of_one == [(ordinary[1], pytest.approx(detector.assess(ordinary[1:2])["score"].item()))]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Hi. Dr. Who paid 3.50 euros for it! “Was that so very much, though?” No.", 3),
        ("a heading without its own stop\n\nand a paragraph\nof two lines", 2),
        ("word " * 200, 3),
        ("x" * 1000, 3),
        ("这是一个比较长的句子而且它一共超过了二十个汉字。" * 3, 3),
    ],
)
def test_passages_hold_all_of_a_text(text, count):
    passages = passages_of(text)
    assert len(passages) == count
    assert "".join("".join(passages).split()) == "".join(text.split())


def test_the_coreset_is_the_plain_greedy_one():
    x = normal(seeded(0), 1500, 5)
    picks = [0]
    while len(picks) < 700:
        picks.append(int(torch.cdist(x, x[picks]).amin(1).argmax()))
    assert coreset(x, 700).tolist() == picks
    assert sorted(coreset(torch.ones(4, 2), 9).tolist()) == [0, 1, 2, 3]


def directions(seed, *shape):
    return normalize(normal(seeded(seed), *shape, 6), dim=-1).half().numpy()


def test_a_patchs_score_is_that_of_scikit_learns_gp_and_the_same_from_disk():
    train, new = directions(0, 2, 2, 4), directions(1, 2, 3, 5)
    fitted = PatchGP().fit(Patches(list(train)))
    gp = GaussianProcessRegressor(RBF(float(fitted.state["lengthscale"])), alpha=0.1, optimizer=None)
    std = gp.fit(train.reshape(16, 6).astype(float), np.zeros(16)).predict(new[1].reshape(15, 6), return_std=True)[1]
    [grid] = fitted.grids(Patches(list(new)).put_on(Shelf()).at(np.array([1])))
    np.testing.assert_allclose(grid.flatten(), -np.log(1 - std**2), rtol=5e-3)


def test_patchcore_is_its_papers_equation():
    train, [new] = directions(0, 3, 4, 4), directions(1, 1, 4, 4)
    fitted = PatchCore(window=1, share=1.0, neighbours=3).fit(Patches(list(train)))
    bank, patches = train.reshape(-1, 6).astype(float), new.reshape(-1, 6).astype(float)
    farthest = max(patches, key=lambda patch: min(np.linalg.norm(patch - kept) for kept in bank))
    nearest = min(bank, key=lambda kept: np.linalg.norm(farthest - kept))
    around = sorted(bank, key=lambda kept: np.linalg.norm(nearest - kept))[:3]
    distance = np.linalg.norm(farthest - nearest)
    weight = 1 - np.exp(distance) / sum(np.exp(np.linalg.norm(farthest - kept)) for kept in around)
    assert fitted.score(Patches([new])).item() == pytest.approx(weight * distance, rel=1e-4)


@pytest.mark.parametrize("encoder", ["transformer"], indirect=True)
def test_the_study_of_defects_holds_whole_tiles_out(run, encoder):
    from pipeline.datasets.tiles import KINDS, tiles

    for tile, kind in enumerate(["Free"] * 40 + [kind.capitalize() for kind in KINDS for _ in range(2)]):
        folder = Path(f"data/tiles/MT_{kind}/Imgs")
        folder.mkdir(parents=True, exist_ok=True)
        for exposure in range(2):
            stem = folder / f"exp{exposure}_num_{1000 * tile + exposure}"
            plate(2 * tile + exposure, None if kind == "Free" else (10, 84)).save(f"{stem}.jpg", quality=95)
            Image.fromarray(np.pad(np.ones((6, 10), bool), ((7, 35), (79, 7)))).save(f"{stem}.png")
    test, validation = (tiles("data", part) for part in ("test", "validation"))
    tested = {photograph.tile for photograph in test.good + test.defective}
    assert not tested & {each.tile for each in test.train + validation.train + validation.good + validation.defective}
    metrics = run("experiment=defects", f"stage.encoder={encoder}", "repeats=2").metrics
    of_all = metrics.query("ood_set == 'all'").pivot(index="model", columns="metric", values="value")
    assert (of_all.loc[["views", "patchcore"], ["auroc", "pixel_auroc", "peak_on_defect"]] > 0.9).all(axis=None)
