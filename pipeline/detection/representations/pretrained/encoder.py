"""A Hugging Face model with its own tokeniser or image processor."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from pipeline.datasets.raw.hub import Located, transformers, unavailable
from pipeline.inference.network_inputs import Inputs, Signature
from pipeline.support.errors import InputError

MOST_TOKENS = 512
_TOKENS_AT_ONCE = 2048
# No tokeniser makes a token of more letters than this, so the rest of a long text need not be read.
_LETTERS_A_TOKEN = 100
_HEADS = {
    "ForSequenceClassification": "AutoModelForSequenceClassification",
    "ForImageClassification": "AutoModelForImageClassification",
}
_KINDS = {"pixel_values": "images", "input_ids": "texts"}


class Prepared(NamedTuple):
    """One input as the network takes it, but for padding."""

    tensors: Mapping[str, Any]
    was_cut: bool = False


@dataclass(frozen=True)
class Encoder(ABC):
    # The kind of inputs that it takes, and how many of them are held at a time.
    kind: ClassVar[str]
    window: ClassVar[int]

    located: Located
    network: nn.Module
    processor: Any

    @abstractmethod
    def examples(self) -> list[Any]:
        """Made-up inputs, which show the network's layers. Saved detectors hold their features, so they must stay."""

    @abstractmethod
    def prepared(self, content: Any) -> Prepared: ...

    @abstractmethod
    def batches(self, inputs: Sequence[Prepared]) -> Iterator[tuple[np.ndarray, Inputs]]:
        """Each with the places of its inputs."""

    def example_batch(self) -> Inputs:
        ((places, batch),) = self.batches(list(map(self.prepared, self.examples())))
        return batch.mapped(lambda tensor: tensor[places.argsort()])

    @cached_property
    def _signature(self) -> Signature:
        return Signature.of(self.network)


class PictureEncoder(Encoder):
    kind, window = "images", 64
    _AT_ONCE = 8

    def examples(self) -> list[Any]:
        rows, columns = np.indices((96, 96))
        waves = [[rows * (1 + count), columns * (3 + count), rows * columns // (1 + count)] for count in range(3)]
        return [Image.fromarray((np.dstack(own) % 256).astype(np.uint8)) for own in waves]

    def prepared(self, content: Any) -> Prepared:
        return Prepared({"pixel_values": self.processor(images=content, return_tensors="pt")["pixel_values"][0]})

    def batches(self, inputs: Sequence[Prepared]) -> Iterator[tuple[np.ndarray, Inputs]]:
        pixels: list[Tensor] = [own.tensors["pixel_values"] for own in inputs]
        # A processor that does not crop leaves pictures of several shapes.
        for shape in dict.fromkeys(own.shape for own in pixels):
            alike = np.flatnonzero([own.shape == shape for own in pixels])
            for places in np.split(alike, range(self._AT_ONCE, len(alike), self._AT_ONCE)):
                yield places, Inputs({"pixel_values": torch.stack([pixels[place] for place in places])}, "name")


class TextEncoder(Encoder):
    kind, window = "texts", 1024

    @cached_property
    def most_tokens(self) -> int:
        """The least of the limits of its tokeniser, its positions and its sentence-transformers settings, and ours."""
        limits = [MOST_TOKENS, self.processor.model_max_length]
        limits.append(getattr(self.network.config, "max_position_embeddings", None) or MOST_TOKENS)
        with suppress(OSError, KeyError, TypeError):
            name, revision = self.located
            file = transformers().utils.cached_file(name, "sentence_bert_config.json", revision=revision)
            limits.append(int(json.loads(Path(file).read_bytes())["max_seq_length"]))
        return min(limits)

    def examples(self) -> list[Any]:
        return ["a b c", "the bus is late again", "what is the time now, and is it too late to call?"]

    def prepared(self, content: Any) -> Prepared:
        start = content[: _LETTERS_A_TOKEN * self.most_tokens]
        tokens = self.processor(start, verbose=False)
        if was_cut := len(tokens["input_ids"]) > self.most_tokens:
            tokens = self.processor(start, truncation=True, max_length=self.most_tokens)
        if not tokens["input_ids"]:
            raise InputError("holds nothing that the tokeniser knows")
        return Prepared(dict(tokens), was_cut or len(start) < len(content))

    def _padded(self, inputs: Sequence[Prepared]) -> Inputs:
        length, tensors = max(len(own.tensors["input_ids"]) for own in inputs), {}
        for name in inputs[0].tensors:
            filler = [self.processor.pad_token_id if name == "input_ids" else 0] * length
            tensors[name] = torch.from_numpy(np.array([(own.tensors[name] + filler)[:length] for own in inputs]))
        return self._signature.by_name(tensors)

    def batches(self, inputs: Sequence[Prepared]) -> Iterator[tuple[np.ndarray, Inputs]]:
        """Texts of like length go together, the longest first, which saves most of the padding."""
        lengths = np.array([len(own.tensors["input_ids"]) for own in inputs])
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            places, waiting = np.split(waiting, [max(1, _TOKENS_AT_ONCE // lengths[waiting[0]])])
            yield places, self._padded([inputs[place] for place in places])


@contextmanager
def _loading(located: Located) -> Iterator[dict[str, Any]]:
    """Yields the arguments of `from_pretrained`, which never let a model run code of its own."""
    logging = transformers().logging
    with ExitStack() as undo:
        undo.callback(logging.set_verbosity, logging.get_verbosity())
        if logging.is_progress_bar_enabled() and not sys.stderr.isatty():
            undo.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            yield {"trust_remote_code": False} | ({} if located.is_folder else {"revision": located.revision})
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


def _network(located: Located, kind: str | None, arguments: dict[str, Any]) -> Any:
    """With its head if it classifies. Of a model with two towers or a decoder, the part that reads this `kind`."""
    library = transformers()
    names = library.AutoConfig.from_pretrained(located.name, **arguments).architectures or [""]
    loader = getattr(library, next((auto for end, auto in _HEADS.items() if names[0].endswith(end)), "AutoModel"))
    network, report = loader.from_pretrained(located.name, output_loading_info=True, **arguments)
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise InputError(f"the encoder {located.name} lacks the weights {missing[0]}, which would be random")
    if hasattr(network, "vision_model") and hasattr(network, "text_model"):
        network = network.text_model if kind == "texts" else network.vision_model
        network.main_input_name = "input_ids" if kind == "texts" else "pixel_values"
    elif network.config.is_encoder_decoder:
        network = network.base_model.get_encoder()
    network.config.use_cache = False
    return network.float().eval()


def load_encoder(located: Located, kind: str | None = None) -> Encoder:
    """`kind` is images or texts, if the caller knows which it needs."""
    with _loading(located) as arguments:
        network = _network(located, kind, arguments)
        if (takes := _KINDS.get(network.main_input_name)) is None or kind not in (None, takes):
            raise InputError(
                f"the encoder {located.name} takes {takes or network.main_input_name}, not {kind or 'images or texts'}"
            )
        if takes == "images":
            processor = transformers().AutoImageProcessor.from_pretrained(located.name, **arguments)
            return PictureEncoder(located, network, processor)
        tokeniser = transformers().AutoTokenizer.from_pretrained(located.name, **arguments)
    if len(tokeniser) <= len(tokeniser.all_special_tokens):
        raise InputError(f"the encoder {located.name} has no tokeniser's files; save_pretrained writes them")
    # A decoder has no token for padding, and its classifier finds the last real token by that one.
    tokeniser.pad_token = tokeniser.pad_token or tokeniser.eos_token
    if getattr(network.config, "pad_token_id", None) is None:
        network.config.pad_token_id = tokeniser.pad_token_id
    return TextEncoder(located, network, tokeniser)
