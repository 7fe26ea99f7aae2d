"""Each kind of encoder is used as its own library uses it."""

import json
import shutil
import sqlite3
from unittest import mock

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch.overrides import TorchFunctionMode

import pipeline as bo
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.encoders.hub import locate
from pipeline.networks.heads import _is_rescaled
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
    SentenceTransformer(modules=steps, prompts={"own": prompt}, default_prompt_name="own").save(
        str(folder), create_model_card=False
    )
    return SentenceTransformer(str(folder))


@pytest.mark.parametrize("declared", DECLARED)
def test_features_are_those_of_sentence_transformers(tmp_path, tiny_bert, declared):
    expected = sentence_model(tmp_path / "model", tiny_bert, declared).encode(TEXTS, convert_to_tensor=True)
    bo.NetworkDetector(tmp_path / "model").fit(TEXTS).save(tmp_path / "saved")
    torch.testing.assert_close(bo.load_detector(tmp_path / "saved").features(TEXTS).float(), expected.clone())


def test_minilms_features_are_its_librarys(minilm):
    texts = ["Où est le café?", "My card has not arrived. " * 30]
    expected = SentenceTransformer(minilm, local_files_only=True).encode(texts, convert_to_tensor=True)
    torch.testing.assert_close(Pretrained.named(locate(minilm)).read(texts).features.float(), expected.clone())


@pytest.mark.parametrize("declared", ["last token, of length one", "a prompt"])
def test_a_saved_detector_keeps_its_limit_prompt_and_pooling_where_their_files_are_absent(
    tmp_path, tiny_bert, declared
):
    sentence_model(tmp_path / "model", tiny_bert, declared)
    detector, texts = bo.NetworkDetector(tmp_path / "model").fit(TEXTS), [TEXTS[0], " ".join(TEXTS[:4])]
    detector.save(tmp_path / "saved")
    assert bo.load_detector(tmp_path / "saved", tiny_bert).assess(texts).equals(detector.assess(texts))


def test_a_sentence_models_own_code_is_never_run(tmp_path, tiny_bert):
    sentence_model(folder := tmp_path / "model", tiny_bert, "first token")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    steps = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([steps[0], steps[1] | {"type": "own.Pooling"}]))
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
    with_tokeniser(model := two_towers(kind), tmp_path, tiny_bert)
    tokens = hf.AutoTokenizer.from_pretrained(tmp_path)(TEXTS[:5], padding=padding, max_length=16, return_tensors="pt")
    expected = model.get_text_features(tokens["input_ids"], tokens["attention_mask"]).pooler_output.detach()
    torch.testing.assert_close(Pretrained.named(locate(tmp_path), "texts").read(TEXTS[:5]).features.float(), expected)


def test_a_masked_autoencoder_sees_all_of_a_picture_every_time(tmp_path):
    hf.ViTMAEModel(hf.ViTMAEConfig(image_size=16, patch_size=4, **encoders.SIZES)).save_pretrained(tmp_path / "mae")
    hf.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(tmp_path / "mae")
    detector = bo.NetworkDetector(tmp_path / "mae").fit(PICTURES)
    detector.save(tmp_path / "saved")
    assert bo.load_detector(tmp_path / "saved").assess(PICTURES).equals(detector.assess(PICTURES))


def test_offline_nothing_is_downloaded(monkeypatch):
    monkeypatch.setattr("socket.socket.connect", connect := mock.Mock(side_effect=OSError))
    monkeypatch.setattr("socket.getaddrinfo", connect)
    with pytest.raises(bo.InputError, match=r"downloads are off \(BAYES_OOD_OFFLINE\)"):
        bo.NetworkDetector("nobody/nothing").fit(TEXTS)
    assert not connect.called


def test_a_gated_model_gets_advice_to_log_in(monkeypatch):
    refusal = huggingface_hub.errors.GatedRepoError("401", response=mock.Mock(headers={}))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", mock.Mock(side_effect=refusal))
    with pytest.raises(bo.InputError, match=r"is gated.*hf auth login"):
        bo.NetworkDetector("somebody/gated").fit(TEXTS)


def test_a_changed_byte_in_the_cache_has_the_input_encoded_again(tmp_path, tiny_bert):
    shutil.copytree(tiny_bert, tmp_path / "model")
    encoder = Pretrained.named(locate(tmp_path / "model")).cached_in(tmp_path)
    expected, (file,) = encoder.read(TEXTS[:3]).features, (tmp_path / "encodings").iterdir()
    with sqlite3.connect(file) as cache:
        (numbers,) = cache.execute("SELECT numbers FROM inputs").fetchone()
    content, last = file.read_bytes(), np.float32(expected[0, -1]).tobytes()
    assert last in numbers and last in content
    file.write_bytes(content.replace(last, last[:3] + bytes([last[3] ^ 1])))
    torch.testing.assert_close(encoder.read(TEXTS[:3]).features, expected)


class WithoutFloat64(TorchFunctionMode):
    """As Apple's GPUs, for tensors that have not passed through `cpu`."""

    def __init__(self):
        super().__init__()
        self.moved = []

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is torch.Tensor.double and not any(arguments[0] is tensor for tensor in self.moved):
            raise TypeError("Cannot convert a MPS Tensor to float64")
        if function is torch.Tensor.cpu:
            self.moved.append(arguments[0].clone())
            return self.moved[-1]
        return function(*arguments, **options or {})


def test_logits_are_moved_to_the_cpu_before_they_become_float64():
    logits = torch.arange(12.0).view(4, 3)
    with WithoutFloat64():
        assert _is_rescaled(logits, logits / 2)
