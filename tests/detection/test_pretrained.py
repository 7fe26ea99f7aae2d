"""Encoders that are given by their name or their folder, on pictures and texts."""

import json
import shutil

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from PIL import Image

import pipeline as bo
from tests import encoders
from tests.helpers import ROOT

KNOWN = [text for text, _ in encoders.texts(300, seed=0)]
NEW = [text for text, _ in encoders.texts(300, seed=1)]
STRANGE = [text for text, _ in encoders.texts(30, 2, {"": encoders.STRANGE})]


@pytest.fixture(scope="module")
def on_texts(tiny_bert):
    return bo.NetworkDetector(tiny_bert).fit(KNOWN, classes=[topic for _, topic in encoders.texts(300)])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return encoders.picture_folder(tmp_path_factory.mktemp("photos"), 150)


@pytest.fixture(scope="module")
def on_pictures(tiny_vit, photos):
    return bo.NetworkDetector(str(tiny_vit)).fit(str(photos))


def test_it_holds_texts_out_keeps_its_rate_and_flags_strange_ones(on_texts):
    assessed = on_texts.assess(NEW)
    assert assessed["flag"].mean() < 0.12
    assert on_texts.assess(STRANGE)["flag"].mean() > 0.9
    assert (assessed["prediction"] == [topic for _, topic in encoders.texts(300, 1)]).mean() > 0.9
    assert on_texts.drift(NEW).p_value > 0.05 > 0.001 > on_texts.drift(NEW[:50] + STRANGE).p_value


def test_copies_are_held_out_together(tiny_bert):
    assert bo.NetworkDetector(tiny_bert).fit(KNOWN[:120] * 4).assess(NEW)["flag"].mean() < 0.15


def test_the_features_are_the_models_own_whatever_the_batch(on_texts, on_pictures, tiny_bert, tiny_vit):
    tokeniser = hf.AutoTokenizer.from_pretrained(tiny_bert)
    model = hf.AutoModel.from_pretrained(tiny_bert)
    one_by_one = [model(**tokeniser(text, return_tensors="pt")).last_hidden_state.mean(1) for text in NEW[:20]]
    torch.testing.assert_close(on_texts.features(NEW[:20]).float(), torch.cat(one_by_one).detach())
    images = [image for image, _ in encoders.pictures(11, 1)]
    pixels = hf.AutoImageProcessor.from_pretrained(tiny_vit)(images, return_tensors="pt")
    expected = hf.AutoModel.from_pretrained(tiny_vit)(**pixels).last_hidden_state[:, 0]
    torch.testing.assert_close(on_pictures.features(images).float(), expected.detach())


def test_texts_may_come_in_any_collection(tmp_path, on_texts):
    expected = on_texts.assess(NEW[:9])["score"]
    frame = pd.DataFrame({"text": NEW[:9]}, list("abcdefghi"))
    (tmp_path / "new.txt").write_text("\n".join(NEW[:9]))
    for given in (iter(NEW[:9]), np.array(NEW[:9]), frame, frame["text"], tmp_path / "new.txt", f"{tmp_path}/new.txt"):
        np.testing.assert_allclose(on_texts.assess(given)["score"], expected, rtol=1e-4)
    assert on_texts.assess(frame).index.equals(frame.index)
    assert on_texts.assess(NEW[0])["score"].tolist() == pytest.approx([expected[0]], rel=1e-4)
    assert on_texts.assess([]).empty


def test_an_empty_or_an_overlong_text_is_named_and_shifts_no_row(on_texts):
    with pytest.warns(UserWarning) as caught:
        assessed = on_texts.assess([NEW[0], " ", None, NEW[1], "milk " * 10**6, "cut \ud83d"], with_reasons=True)
    assert [str(warning.message) for warning in caught] == [
        "3 input(s) cannot be encoded: row 1 is empty; row 2 is empty; "
        "row 4 has 4,999,999 characters, and the limit is 500,000; split it"
    ]
    np.testing.assert_allclose(assessed["score"][[0, 3]], on_texts.assess(NEW[:2])["score"], rtol=1e-4)
    assert assessed.loc[1, ["p_value", "flag", "reason"]].tolist() == [0, True, "row 1 is empty"]
    assert assessed["prediction"].isna().tolist() == [False, True, True, False, True, False]


def test_a_folder_is_scored_by_path_and_a_damaged_picture_keeps_its_row(tmp_path, on_pictures, tiny_vit):
    folder = encoders.picture_folder(tmp_path, 90, 1)
    clean = on_pictures.assess(folder)
    assert clean["flag"].mean() < 0.2
    assert clean["prediction"].tolist() == [path.partition("/")[0] for path in clean.index]
    paths = [folder / name for name in clean.index]
    for given in (paths, list(map(str, paths)), list(map(Image.open, paths[:20]))):
        np.testing.assert_allclose(on_pictures.assess(given)["score"], clean["score"][: len(given)], rtol=1e-4)
    (folder / "green/004.png").write_bytes(b"not a picture")
    with pytest.warns(UserWarning, match="green/004.png is damaged"):
        assessed = on_pictures.assess(folder)
    assert assessed.loc["green/004.png", "p_value"] == 0
    pd.testing.assert_frame_equal(assessed.drop("green/004.png"), clean.drop("green/004.png"), rtol=1e-4)
    with pytest.warns(UserWarning, match="green/004.png is damaged"):
        despite_damage = bo.NetworkDetector(tiny_vit).fit(folder)
    (folder / "green/004.png").unlink()
    pd.testing.assert_frame_equal(
        despite_damage.assess(folder), bo.NetworkDetector(tiny_vit).fit(folder).assess(folder)
    )


def test_reasons_name_the_nearest_training_inputs(on_pictures, on_texts):
    reason = on_pictures.explain(Image.new("RGB", (30, 30), (255, 0, 60))).item()
    assert reason.startswith("most like the training inputs red/")
    assert reason.count("red/") == 3
    quoted, row = on_texts.explain(["bread milk zebra zebra quartz"]).str.extract(r"“(.*?)” \(row (\d+)").iloc[0]
    assert KNOWN[int(row)] == quoted


def test_a_saved_detector_names_its_encoder_and_refuses_another(tmp_path, tiny_bert):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    path = tmp_path / "saved"
    detector = bo.NetworkDetector(folder, layers=["encoder.layer.0"]).fit(KNOWN)
    detector.save(path)
    weights = hf.AutoModel.from_pretrained(folder).embeddings.word_embeddings.weight[7]
    assert weights.detach().numpy().tobytes() not in path.read_bytes()
    loaded = bo.load_detector(path)
    pd.testing.assert_frame_equal(loaded.assess(NEW), detector.assess(NEW))
    pd.testing.assert_frame_equal(loaded.fit(KNOWN).assess(NEW), detector.assess(NEW))
    folder.rename(tmp_path / "moved")
    with pytest.raises(bo.InputError, match=r"load_detector\(path, FOLDER\)"):
        bo.load_detector(path)
    assert bo.load_detector(path, tmp_path / "moved").explain(STRANGE).equals(detector.explain(STRANGE))
    with pytest.raises(bo.InputError, match="gives other features"):
        bo.load_detector(path, encoders.text_encoder(tmp_path / "other", seed=1))


def test_a_stored_detector_of_an_encoder_keeps_its_scores():
    folder = ROOT / "tests/fixtures/encoder-v3"
    expected = pd.read_csv(folder / "expected.csv", keep_default_na=False)
    assessed = bo.load_detector(folder / "detector.safetensors", folder / "model").assess(expected.pop("text"))
    pd.testing.assert_frame_equal(assessed, expected, check_dtype=False, rtol=1e-3)


def test_a_classifier_predicts_by_its_own_labels(tmp_path):
    folder = encoders.text_encoder(tmp_path, "BertForSequenceClassification", id2label={0: "bad", 1: "good"})
    assessed = bo.NetworkDetector(folder, "energy").fit(KNOWN[:20], NEW).assess(NEW[:30])
    answers = hf.pipeline("text-classification", str(folder))(NEW[:30])
    assert assessed["prediction"].tolist() == [answer["label"] for answer in answers]


def test_a_models_own_code_is_never_run(tmp_path, tiny_bert):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    custom = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | custom))
    with pytest.raises(bo.InputError, match="never runs"):
        bo.NetworkDetector(folder).fit(KNOWN)
    assert not (tmp_path / "ran").exists()


def test_without_a_connection_the_message_says_what_to_do(monkeypatch):
    monkeypatch.delenv("BAYES_OOD_OFFLINE")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(bo.InputError, match="hf download nobody/nothing --local-dir FOLDER"):
        bo.NetworkDetector("nobody/nothing").fit(KNOWN)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bert, vit: bo.NetworkDetector(bert).fit("absent.csv"), "absent.csv does not exist"),
        (lambda bert, vit: bo.NetworkDetector(bert).fit([]), "there are no texts"),
        (lambda bert, vit: bo.NetworkDetector(bert).fit(KNOWN, classes=[1, 2]), "classes has 2 entries"),
        (lambda bert, vit: bo.NetworkDetector(bert).fit([Image.new("L", (9, 9))]), "takes texts"),
        (lambda bert, vit: bo.NetworkDetector(bert, "rgpr").fit(KNOWN), "needs the network itself"),
        (lambda bert, vit: bo.NetworkDetector(bert.parent).fit(KNOWN), "lacks config.json"),
        (lambda bert, vit: bo.NetworkDetector(vit).fit(torch.rand(9, 3, 16, 16)), "prepares them itself"),
        (lambda bert, vit: bo.NetworkDetector(vit).fit(KNOWN), "none of the 300 input"),
        (lambda bert, vit: bo.NetworkDetector(vit, column="text").fit(KNOWN), "takes images, not texts"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot be encoded")
def test_bad_input_is_named(tiny_bert, tiny_vit, call, message):
    with pytest.raises(bo.InputError, match=message):
        call(tiny_bert, tiny_vit)


@pytest.mark.usefixtures("minilm")
def test_the_real_minilm_tells_other_topics_from_banking(tmp_path, monkeypatch):
    asks = ["how do i", "can you help me", "i need to", "please tell me how to", "is there a way to", "i want to"]
    wishes = ["pay my bill", "freeze my card", "check my balance", "open an account", "send money", "get a loan"]
    wishes += ["change my pin", "order a new card", "see my last payments", "raise my credit limit"]
    queries = [f"{ask} {wish}{when}" for ask in asks for wish in wishes for when in ("", " today", " online")]
    bo.NetworkDetector(encoders.MINILM).fit(queries[1:]).save(tmp_path / "saved")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    detector = bo.load_detector(tmp_path / "saved")
    assert (detector.network, len(detector.revision)) == (encoders.MINILM, 40)
    assessed = detector.assess([queries[0], "how do i bake rye bread", "i want to see the northern lights"])
    assert assessed["flag"].tolist() == [False, True, True]
