"""Load a Hugging Face model with its tokeniser or image processor, set up as its makers use it."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from pipeline.encoders import sentence_models
from pipeline.encoders.encoder import Encoder, Preparation
from pipeline.encoders.hub import EncoderLocation, library, unavailable
from pipeline.encoders.picture_encoder import PictureEncoder
from pipeline.encoders.text_encoder import TextEncoder
from pipeline.support.errors import InputError

log = logging.getLogger(__name__)

# For a window, unless sentence-transformers sets the limit.
_MOST_TOKENS = 512
_LOADER_OF_HEAD = {
    "ForSequenceClassification": "AutoModelForSequenceClassification",
    "ForImageClassification": "AutoModelForImageClassification",
}
_KIND_OF_INPUT = {"pixel_values": "images", "input_ids": "texts"}


@contextmanager
def _loading(located: EncoderLocation) -> Iterator[dict[str, Any]]:
    """Yields the arguments of `from_pretrained`, which never let a model run code of its own."""
    messages = library("transformers").logging
    with ExitStack() as undo:
        undo.callback(messages.set_verbosity, messages.get_verbosity())
        if messages.is_progress_bar_enabled() and not sys.stderr.isatty():
            undo.callback(messages.enable_progress_bar)
            messages.disable_progress_bar()
        messages.set_verbosity_error()
        try:
            yield {"trust_remote_code": False} | located.arguments
        except InputError:
            raise
        # Each of the files has a reader with errors of its own.
        except Exception as error:
            if "trust_remote_code" in str(error):
                raise InputError(
                    f"{located.name} needs code of its own, which bayes-ood never runs. Choose another encoder, or "
                    "build the network yourself and give NetworkDetector that"
                ) from error
            if isinstance(error, OSError) and not located.is_folder:
                raise unavailable(*located, error) from error
            raise InputError(f"the encoder {located.name} cannot be loaded: {error}") from error


def _one_tower(model: Any, kind: str | None, whole: bool) -> Any:
    """Of a model such as CLIP. It returns the embedding that the two towers share."""
    if kind == "texts":
        tower = model.text_model
        tower.main_input_name = "input_ids"
        projection = getattr(model, "text_projection", nn.Identity())
    else:
        tower = model.vision_model
        tower.main_input_name = "pixel_values"
        projection = getattr(model, "visual_projection", nn.Identity())

    def embed(module: nn.Module, inputs: Any, output: Any) -> Any:
        pooled = output.get("pooler_output")
        if pooled is None:
            return output
        return {"last_hidden_state": projection.to(pooled.device, pooled.dtype)(pooled)}

    if whole:
        tower.register_forward_hook(embed)
    return tower


def _unmask(network: Any) -> None:
    """A masked autoencoder would hide a random part of each picture, and shuffle the rest."""
    network.config.mask_ratio = 0.0

    def in_order(module: nn.Module, positional: Any, named: dict[str, Any]) -> Any:
        pixels = named["pixel_values"]
        patches = network.embeddings.patch_embeddings.num_patches
        return positional, named | {"noise": torch.arange(patches, device=pixels.device).expand(len(pixels), -1)}

    network.register_forward_pre_hook(in_order, with_kwargs=True)


def _head_loader(located: EncoderLocation, arguments: dict[str, Any]) -> str | None:
    """The name of transformers' class that loads a classifier with its head. None for any other model."""
    config = library("transformers").AutoConfig.from_pretrained(located.name, **arguments)
    architecture = config.architectures[0] if config.architectures else ""
    for suffix, loader in _LOADER_OF_HEAD.items():
        if architecture.endswith(suffix):
            return loader
    return None


def _load_model(located: EncoderLocation, loader: str, arguments: dict[str, Any]) -> Any:
    auto_class = getattr(library("transformers"), loader)
    model, report = auto_class.from_pretrained(located.name, output_loading_info=True, **arguments)
    missing = sorted(name for name in report["missing_keys"] if "pooler" not in name)
    if missing:
        raise InputError(f"the encoder {located.name} lacks the weights {missing[0]}, which would be random")
    return model


def _encoding_part(network: Any, kind: str | None, whole: bool) -> Any:
    """Of a model with two towers or a decoder, the part that reads this `kind`."""
    if hasattr(network, "vision_model") and hasattr(network, "text_model"):
        network = _one_tower(network, kind, whole)
    elif network.config.is_encoder_decoder:
        network = network.base_model.get_encoder()
    if network.config.model_type == "vit_mae":
        _unmask(network)
    network.config.use_cache = False
    return network.float().eval()


def _position_limit(network: Any) -> int | None:
    """How many tokens its position embeddings allow, or None for any number."""
    positions = getattr(network.config, "max_position_embeddings", None)
    # XLNet gives −1.
    if not positions or positions < 0:
        return None
    embeddings = getattr(network.base_model, "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    # RoBERTa's kind counts its positions from beyond its padding token's.
    return positions if padding is None else positions - padding - 1


def _token_limit(located: EncoderLocation, network: Any, tokeniser: Any, declared: int | None) -> int:
    """The most tokens in a window. A `declared` limit overrules all others but that of the positions."""
    # A tokeniser without a limit gives a number too large for an index.
    if declared and declared < 2**31:
        limits = [declared]
    else:
        limits = [_MOST_TOKENS, tokeniser.model_max_length]
        settings = located.file("sentence_bert_config.json")
        if settings:
            with suppress(KeyError, TypeError):
                limits.append(int(json.loads(settings.read_bytes())["max_seq_length"]))
    positions = _position_limit(network)
    if positions:
        limits.append(positions)
    return min(limits)


def _text_encoder(located: EncoderLocation, network: Any, tokeniser: Any, preparation: Preparation) -> TextEncoder:
    if len(tokeniser) <= len(tokeniser.all_special_tokens):
        raise InputError(f"the encoder {located.name} has no tokeniser's files; save_pretrained writes them")
    # A decoder has no token for padding, and its classifier finds the last real token by that one.
    tokeniser.pad_token = tokeniser.pad_token or tokeniser.eos_token
    if getattr(network.config, "pad_token_id", None) is None:
        network.config.pad_token_id = tokeniser.pad_token_id
    limit = _token_limit(located, network, tokeniser, preparation.most_tokens)
    return TextEncoder(located, network, tokeniser, replace(preparation, most_tokens=limit))


def _kind_taken(located: EncoderLocation, network: Any, needed: str | None) -> str:
    kind = _KIND_OF_INPUT.get(network.main_input_name)
    if kind is None or needed not in (None, kind):
        raise InputError(
            f"the encoder {located.name} takes {kind or network.main_input_name}, not {needed or 'images or texts'}"
        )
    return kind


def load_encoder(located: EncoderLocation, kind: str | None = None, saved: Preparation | None = None) -> Encoder:
    """`kind` is images or texts, if the caller knows which it needs. A `saved` preparation overrules the files."""
    transformers = library("transformers")
    preparation = saved or Preparation()
    with _loading(located) as arguments:
        head_loader = _head_loader(located, arguments)
        may_pool = head_loader is None and kind != "images" and (saved is None or saved.pooling is not None)
        sentence_model = sentence_models.load(located, arguments) if may_pool else None
        if sentence_model is None:
            model = _load_model(located, head_loader or "AutoModel", arguments)
        else:
            model = sentence_model[0].auto_model
        network = _encoding_part(model, kind, preparation.whole)

        if _kind_taken(located, network, kind) == "images":
            processor = transformers.AutoImageProcessor.from_pretrained(located.name, **arguments)
            return PictureEncoder(located, network, processor, preparation)

        tokeniser = transformers.AutoTokenizer.from_pretrained(located.name, **arguments)
        if saved is None and sentence_model is not None:
            preparation = sentence_models.declared_by(sentence_model)
        elif saved is None and may_pool and not located.is_known_to_lack("modules.json"):
            log.warning("The cache does not say how %s pools, so the mean is taken. Load it once online.", located.name)
        encoder = _text_encoder(located, network, tokeniser, preparation)
        if encoder.preparation.pooling:
            sentence_models.add_pooling(encoder, sentence_model)
        return encoder
