"""Each kind of encoder is used as its own library uses it."""

import json
from unittest import mock

import huggingface_hub
import pytest
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import pipeline as bo
from tests import encoders

TEXTS = [text for text, _ in encoders.texts(80)]
PICTURES = [picture for picture, _ in encoders.pictures(80)]
DECLARED = {
    "first token": lambda: ([modules.Pooling(16, "cls")], ""),
    "last token, of length one": lambda: ([modules.Pooling(16, "lasttoken"), modules.Normalize()], ""),
    "a prompt": lambda: ([modules.Pooling(16, "mean")], "map bill "),
    "a prompt that is not pooled": lambda: ([modules.Pooling(16, "mean", include_prompt=False)], "map bill "),
    "a dense layer": lambda: ([modules.Pooling(16, "max"), modules.Dense(16, 8)], ""),
}


def sentence_model(folder, bert, declared, limit=20):
    steps, prompt = DECLARED[declared]()
    steps = [modules.Transformer(str(bert), max_seq_length=limit), *steps]
    model = SentenceTransformer(modules=steps, prompts={"query": prompt}, default_prompt_name="query")
    model.save(str(folder), create_model_card=False)
    return SentenceTransformer(str(folder))


@pytest.mark.parametrize("declared", DECLARED)
def test_features_are_those_of_sentence_transformers(tmp_path, tiny_bert, declared):
    expected = sentence_model(tmp_path / "model", tiny_bert, declared).encode(TEXTS, convert_to_tensor=True)
    bo.NetworkDetector(tmp_path / "model").fit(TEXTS).save(tmp_path / "saved")
    torch.testing.assert_close(bo.load_detector(tmp_path / "saved").features(TEXTS).float(), expected.clone())


def test_minilms_features_are_its_librarys(minilm):
    texts = ["Où est le café?", "My card has not arrived. " * 30]
    expected = SentenceTransformer(minilm, local_files_only=True).encode(texts, convert_to_tensor=True)
    torch.testing.assert_close(bo.NetworkDetector(minilm).fit(TEXTS).features(texts).float(), expected.clone())


@pytest.mark.parametrize("declared", ["last token, of length one", "a prompt"])
def test_a_saved_detector_keeps_its_limit_prompt_and_pooling_where_their_files_are_absent(
    tmp_path, tiny_bert, declared
):
    sentence_model(tmp_path / "model", tiny_bert, declared)
    detector = bo.NetworkDetector(tmp_path / "model").fit(TEXTS)
    texts = [TEXTS[0], " ".join(TEXTS[:4])]
    detector.save(tmp_path / "saved")
    assert bo.load_detector(tmp_path / "saved", tiny_bert).assess(texts).equals(detector.assess(texts))


def test_a_sentence_models_own_code_is_never_run(tmp_path, tiny_bert):
    folder = tmp_path / "model"
    sentence_model(folder, tiny_bert, "first token")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    steps = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([steps[0], steps[1] | {"type": "custom.Pooling"}]))
    with pytest.raises(bo.InputError, match="never runs"):
        bo.NetworkDetector(folder).fit(TEXTS)
    assert not (tmp_path / "ran").exists()


def with_tokeniser(model, folder, bert):
    model.save_pretrained(folder)
    hf.AutoTokenizer.from_pretrained(bert).save_pretrained(folder)
    return folder


def two_towers(kind):
    text = encoders.SIZES | {"vocab_size": 100, "max_position_embeddings": 16, "bos_token_id": 2, "eos_token_id": 3}
    config = getattr(hf, f"{kind}Config")(
        text_config=text, vision_config=encoders.SIZES | {"image_size": 16, "patch_size": 8}
    )
    return getattr(hf, f"{kind}Model")(config).eval()


XLNET = {"vocab_size": 100, "d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 32, "pad_token_id": 0}
ODD_MODELS = {
    "SigLIP": lambda: two_towers("Siglip"),
    "CLIP": lambda: two_towers("CLIP"),
    "XLNet": lambda: hf.XLNetModel(hf.XLNetConfig(**XLNET)),
    "XLNet with a head": lambda: hf.XLNetForSequenceClassification(hf.XLNetConfig(**XLNET)),
    "RoBERTa": lambda: hf.RobertaModel(
        hf.RobertaConfig(vocab_size=100, max_position_embeddings=20, pad_token_id=0, **encoders.SIZES)
    ),
}


@pytest.mark.parametrize("name", ODD_MODELS)
def test_a_text_has_one_score_in_any_batch_and_at_any_length(tmp_path, tiny_bert, name):
    torch.manual_seed(0)
    detector = bo.NetworkDetector(with_tokeniser(ODD_MODELS[name](), tmp_path, tiny_bert), column="text").fit(TEXTS)
    texts = ["milk", TEXTS[0], " ".join(TEXTS * 2)]
    alone = torch.cat([detector.features([text]) for text in texts])
    torch.testing.assert_close(detector.features(texts), alone, atol=1e-5, rtol=1e-4)
    assert (detector.assess(texts)["p_value"] > 0).all()


@pytest.mark.parametrize(("kind", "padding"), [("Siglip", "max_length"), ("CLIP", True)])
def test_a_text_tower_gives_the_models_own_embedding(tmp_path, tiny_bert, kind, padding):
    model = two_towers(kind)
    with_tokeniser(model, tmp_path, tiny_bert)
    tokens = hf.AutoTokenizer.from_pretrained(tmp_path)(TEXTS[:5], padding=padding, max_length=16, return_tensors="pt")
    expected = model.get_text_features(tokens["input_ids"], tokens["attention_mask"]).pooler_output.detach()
    detector = bo.NetworkDetector(tmp_path, column="text").fit(TEXTS)
    torch.testing.assert_close(detector.features(TEXTS[:5]).float(), expected)


def test_a_masked_autoencoder_sees_all_of_a_picture_every_time(tmp_path):
    hf.ViTMAEModel(hf.ViTMAEConfig(image_size=16, patch_size=4, **encoders.SIZES)).save_pretrained(tmp_path / "mae")
    hf.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(tmp_path / "mae")
    detector = bo.NetworkDetector(tmp_path / "mae").fit(PICTURES)
    detector.save(tmp_path / "saved")
    assert bo.load_detector(tmp_path / "saved").assess(PICTURES).equals(detector.assess(PICTURES))


def test_offline_nothing_is_downloaded(monkeypatch):
    connect = mock.Mock(side_effect=OSError)
    monkeypatch.setattr("socket.socket.connect", connect)
    monkeypatch.setattr("socket.getaddrinfo", connect)
    with pytest.raises(bo.InputError, match=r"downloads are off \(BAYES_OOD_OFFLINE\)"):
        bo.NetworkDetector("nobody/nothing").fit(TEXTS)
    assert not connect.called


def test_a_gated_model_gets_advice_to_log_in(monkeypatch):
    refusal = huggingface_hub.errors.GatedRepoError("401", response=mock.Mock(headers={}))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", mock.Mock(side_effect=refusal))
    with pytest.raises(bo.InputError, match=r"is gated.*hf auth login"):
        bo.NetworkDetector("somebody/gated").fit(TEXTS)
