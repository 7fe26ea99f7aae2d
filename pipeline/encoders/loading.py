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
from pipeline.encoders.hub import Located, library, unavailable
from pipeline.encoders.picture_encoder import PictureEncoder
from pipeline.encoders.text_encoder import TextEncoder
from pipeline.support.errors import InputError

log = logging.getLogger(__name__)

# For a window, unless sentence-transformers sets the limit.
_MOST_TOKENS = 512
_HEADS = {
    "ForSequenceClassification": "AutoModelForSequenceClassification",
    "ForImageClassification": "AutoModelForImageClassification",
}
_KINDS = {"pixel_values": "images", "input_ids": "texts"}


@contextmanager
def _loading(located: Located) -> Iterator[dict[str, Any]]:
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


def _tower(model: Any, kind: str | None, whole: bool) -> Any:
    """Of a model such as CLIP. It returns the embedding that the two towers share."""
    if kind == "texts":
        tower, projection = model.text_model, getattr(model, "text_projection", nn.Identity())
    else:
        tower, projection = model.vision_model, getattr(model, "visual_projection", nn.Identity())
    tower.main_input_name = "input_ids" if kind == "texts" else "pixel_values"

    def embed(module: nn.Module, inputs: Any, output: Any) -> Any:
        if (pooled := output.get("pooler_output")) is None:
            return output
        return {"last_hidden_state": projection.to(pooled.device, pooled.dtype)(pooled)}

    if whole:
        tower.register_forward_hook(embed)
    return tower


def _unmask(network: Any) -> None:
    """A masked autoencoder would hide a random part of each picture, and shuffle the rest."""
    network.config.mask_ratio = 0.0

    def in_order(module: nn.Module, positional: Any, named: dict[str, Any]) -> Any:
        pixels, patches = named["pixel_values"], network.embeddings.patch_embeddings.num_patches
        return positional, named | {"noise": torch.arange(patches, device=pixels.device).expand(len(pixels), -1)}

    network.register_forward_pre_hook(in_order, with_kwargs=True)


def _network(located: Located, loader: str, arguments: dict[str, Any]) -> Any:
    auto = getattr(library("transformers"), loader)
    network, report = auto.from_pretrained(located.name, output_loading_info=True, **arguments)
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise InputError(f"the encoder {located.name} lacks the weights {missing[0]}, which would be random")
    return network


def _reading_part(network: Any, kind: str | None, whole: bool) -> Any:
    """Of a model with two towers or a decoder, the part that reads this `kind`."""
    if hasattr(network, "vision_model") and hasattr(network, "text_model"):
        network = _tower(network, kind, whole)
    elif network.config.is_encoder_decoder:
        network = network.base_model.get_encoder()
    if network.config.model_type == "vit_mae":
        _unmask(network)
    network.config.use_cache = False
    return network.float().eval()


def _most_positions(network: Any) -> int | None:
    """XLNet's −1 means no limit. RoBERTa's kind counts its positions from beyond its padding token's."""
    positions = getattr(network.config, "max_position_embeddings", None) or -1
    embedding = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(embedding, "padding_idx", None)
    return None if positions < 0 else positions - (0 if padding is None else padding + 1)


def _most_tokens(located: Located, network: Any, tokeniser: Any) -> int:
    limits = [_MOST_TOKENS, tokeniser.model_max_length, _most_positions(network) or _MOST_TOKENS]
    if file := located.file("sentence_bert_config.json"):
        with suppress(KeyError, TypeError):
            limits.append(int(json.loads(file.read_bytes())["max_seq_length"]))
    return min(limits)


def _text_encoder(located: Located, network: Any, tokeniser: Any, preparation: Preparation) -> TextEncoder:
    if len(tokeniser) <= len(tokeniser.all_special_tokens):
        raise InputError(f"the encoder {located.name} has no tokeniser's files; save_pretrained writes them")
    # A decoder has no token for padding, and its classifier finds the last real token by that one.
    tokeniser.pad_token = tokeniser.pad_token or tokeniser.eos_token
    if getattr(network.config, "pad_token_id", None) is None:
        network.config.pad_token_id = tokeniser.pad_token_id
    # A tokeniser without a limit gives a number too large for an index.
    declared = preparation.most_tokens if (preparation.most_tokens or 0) < 2**31 else None
    most = declared or _most_tokens(located, network, tokeniser)
    most = min(most, _most_positions(network) or most)
    return TextEncoder(located, network, tokeniser, replace(preparation, most_tokens=most))


def load_encoder(located: Located, kind: str | None = None, saved: Preparation | None = None) -> Encoder:
    """`kind` is images or texts, if the caller knows which it needs. A `saved` preparation overrules the files."""
    transformers, preparation = library("transformers"), saved or Preparation()
    with _loading(located) as arguments:
        architecture = (transformers.AutoConfig.from_pretrained(located.name, **arguments).architectures or [""])[0]
        head = next((loader for ending, loader in _HEADS.items() if architecture.endswith(ending)), None)
        may_pool = head is None and kind != "images" and (saved is None or saved.pooling is not None)
        sentences = sentence_models.sentence_model(located, arguments) if may_pool else None
        model = sentences[0].auto_model if sentences else _network(located, head or "AutoModel", arguments)
        network = _reading_part(model, kind, preparation.whole)
        takes = _KINDS.get(network.main_input_name)
        if takes is None or kind not in (None, takes):
            raise InputError(
                f"the encoder {located.name} takes {takes or network.main_input_name}, not {kind or 'images or texts'}"
            )
        if takes == "images":
            processor = transformers.AutoImageProcessor.from_pretrained(located.name, **arguments)
            return PictureEncoder(located, network, processor, preparation)
        tokeniser = transformers.AutoTokenizer.from_pretrained(located.name, **arguments)
        if may_pool and not (saved or sentences or located.is_known_to_lack("modules.json")):
            log.warning("The cache does not say how %s pools, so the mean is taken. Load it once online.", located.name)
        encoder = _text_encoder(located, network, tokeniser, saved or sentence_models.declared_by(sentences))
        if encoder.preparation.pooling:
            sentence_models.add_pooling(encoder, sentences)
        return encoder
