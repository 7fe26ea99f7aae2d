"""An encoder of texts, which reads a long one in overlapping windows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from sklearn.utils import murmurhash3_32

from pipeline.encoders.encoder import SKETCH_SIZE, Encoder, Prepared, Window, unit_length
from pipeline.inputs.texts.text import MOST_LETTERS, Text
from pipeline.networks.arguments import Inputs, Signature
from pipeline.networks.heads import main_output
from pipeline.networks.hooks import forward
from pipeline.networks.weights import are_alike
from pipeline.support.errors import InputError

_TOKENS_A_BATCH = 2048
# The least share of a window that the next one repeats.
_OVERLAP = 0.25
# No tokeniser makes a token of more letters than this, so the rest of a text that is cut need not be read.
_LETTERS_A_TOKEN = 100
# A text is illegible if the tokeniser lacks more than this share of its letters.
_MOST_UNKNOWN = 1 / 3
# Training texts are refused if more than this share of them is illegible.
_MOST_ILLEGIBLE = 0.02
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def _hashed_tokens(tokens: Sequence[int]) -> np.ndarray:
    """Which tokens a text has, and which pairs of them, as signed hashes. A few edits leave most as they are."""
    ids = np.array(tokens, np.int64)
    pairs = (ids[:-1] + 1) * 1_000_003 + ids[1:]
    hashes = murmurhash3_32(np.unique(np.concatenate([ids, pairs])).astype(np.int32))
    return unit_length(np.bincount(hashes % SKETCH_SIZE, np.sign(hashes), SKETCH_SIZE))


def _count_letters(text: str) -> int:
    return sum(map(str.isalpha, text))


class TextEncoder(Encoder):
    kind = "texts"
    windows_in_memory = 1024

    @property
    def most_tokens(self) -> int:
        return self.preparation.most_tokens  # type: ignore[return-value]

    def examples(self) -> list[Any]:
        return ["a b c", "the bus is late again", "what is the time now, and is it too late to call?"]

    def _example_windows(self) -> list[Window]:
        return [self.prepared(text).windows[0] for text in self.examples()]

    def example_batch(self) -> Inputs:
        return self._padded(self._example_windows())

    def _is_illegible(self, text: str) -> bool:
        if text.isascii():
            return False
        tokens = self.processor(text[:MOST_LETTERS], add_special_tokens=False, verbose=False)["input_ids"]
        if self.processor.unk_token_id not in tokens:
            return False
        known = self.processor.decode(tokens, skip_special_tokens=True)
        return _count_letters(known) < (1 - _MOST_UNKNOWN) * _count_letters(text[:MOST_LETTERS])

    def illegible(self, training: Sequence[Text]) -> list[int]:
        places = []
        for place, text in enumerate(training):
            with suppress(InputError):
                if self._is_illegible(text.content()):
                    places.append(place)
        if len(places) > _MOST_ILLEGIBLE * len(training):
            example = "" if self.located.name == _MULTILINGUAL else f", such as {_MULTILINGUAL}"
            raise InputError(
                f"the tokeniser of {self.located.name} lacks the script of {len(places):,} of the {len(training):,} "
                f"texts, as of {training[places[0]].name}, so all such texts would look alike. Choose an encoder for "
                f"their language{example}"
            )
        return places

    def _truncated(self, text: str) -> Prepared:
        """As detectors of format 3 read a text: up to the limit."""
        start = text[: _LETTERS_A_TOKEN * self.most_tokens]
        tokens = self.processor(start, verbose=False)
        is_long = len(tokens["input_ids"]) > self.most_tokens
        if is_long:
            tokens = self.processor(start, truncation=True, max_length=self.most_tokens)
        return Prepared([dict(tokens)], np.zeros(SKETCH_SIZE), was_cut=is_long or len(start) < len(text))

    @cached_property
    def _tokens_around(self) -> tuple[int, int]:
        """How many tokens stand before a text and after it: the special ones, and the prompt's."""
        is_special = self.processor("a", return_special_tokens_mask=True)["special_tokens_mask"]
        prompt = self.processor(self.preparation.prompt.rstrip(), add_special_tokens=False)["input_ids"]
        return is_special.index(0) + len(prompt), is_special[::-1].index(0)

    def _windows(self, tokens: Window) -> list[Window]:
        """All are full, and lie evenly from the text's start to its end."""
        before, after = self._tokens_around
        end = len(tokens["input_ids"]) - after
        size = self.most_tokens - before - after
        if size < 1:
            raise InputError(f"has no room beside the prompt, within the encoder's {self.most_tokens} tokens")
        count = 1 + math.ceil((end - before - size) / ((1 - _OVERLAP) * size))
        starts = np.linspace(before, end - size, count).round().astype(int)
        windows: list[Window] = []
        for start in starts:
            windows.append({name: ids[:before] + ids[start : start + size] + ids[end:] for name, ids in tokens.items()})
        return windows

    def _windowed(self, text: str) -> Prepared:
        if len(text) > MOST_LETTERS:
            raise InputError(f"has {len(text):,} characters, and the limit is {MOST_LETTERS:,}; split it")
        text = self.preparation.prompt + text
        if self.preparation.lower_case:
            text = text.lower()
        tokens = dict(self.processor(text, verbose=False))
        ids = tokens["input_ids"]
        windows = self._windows(tokens) if len(ids) > self.most_tokens else [tokens]
        before, after = self._tokens_around
        sketch = _hashed_tokens(ids[before : len(ids) - after])
        return Prepared(windows, sketch, length=len(windows) * len(windows[0]["input_ids"]) / self.most_tokens)

    def prepared(self, content: str) -> Prepared:
        prepared = self._windowed(content) if self.preparation.whole else self._truncated(content)
        if not prepared.windows[0]["input_ids"]:
            raise InputError("holds nothing that the tokeniser knows")
        return prepared

    @cached_property
    def _signature(self) -> Signature:
        return Signature.of(self.network)

    @property
    def _pads_to_limit(self) -> bool:
        """SigLIP was trained so, and reads its last place."""
        config: Any = self.network.config
        return self.preparation.whole and config.model_type.startswith("siglip")

    def _padded(self, windows: Sequence[Window]) -> Inputs:
        length = self.most_tokens if self._pads_to_limit else max(len(window["input_ids"]) for window in windows)
        tensors = {}
        for name in windows[0]:
            filler = [self.processor.pad_token_id if name == "input_ids" else 0] * length
            tensors[name] = torch.from_numpy(np.array([(window[name] + filler)[:length] for window in windows]))
        return self._signature.by_name(tensors)

    def outputs(self, windows: Sequence[Window]) -> torch.Tensor:
        """A row for each window: the network's output, or its mean over the tokens."""
        batch = self._padded(windows)
        return batch.pooled(main_output(forward(self.network, batch))).cpu()

    @cached_property
    def _is_changed_by_padding(self) -> bool:
        """Whether a text's outputs change beside a longer one, as where a head reads the last place."""
        if not self.preparation.whole:
            return False
        windows = self._example_windows()
        alone = torch.cat([self.outputs([window]) for window in windows])
        return not are_alike([self.outputs(windows)], [alone], torch.float32)

    def batches(self, windows: Sequence[Window]) -> Iterator[tuple[np.ndarray, Inputs]]:
        """Windows of like length go together, the longest first, which saves most of the padding."""
        lengths = np.array([len(window["input_ids"]) for window in windows])
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            longest = lengths[waiting[0]]
            count = max(1, _TOKENS_A_BATCH // (self.most_tokens if self._pads_to_limit else longest))
            if self._is_changed_by_padding:
                count = min(count, np.sum(lengths[waiting] == longest))
            places, waiting = np.split(waiting, [count])
            yield places, self._padded([windows[place] for place in places])
