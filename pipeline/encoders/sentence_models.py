"""Text encoders that sentence-transformers describes, with its prompt, its limit and its pooling."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from pipeline.encoders.encoder import Preparation
from pipeline.encoders.hub import EncoderLocation, library
from pipeline.encoders.text_encoder import TextEncoder
from pipeline.networks.weights import are_alike
from pipeline.support.errors import InputError


def _modules() -> Any:
    return library("sentence_transformers.sentence_transformer.modules")


def load(located: EncoderLocation, arguments: dict[str, Any]) -> Any:
    """None for an encoder that lacks that library's files."""
    if located.file("modules.json") is None:
        return None
    model = library("sentence_transformers").SentenceTransformer(located.name, device="cpu", **arguments)
    if len(model) < 2 or not isinstance(model[1], _modules().Pooling):
        raise InputError(f"the encoder {located.name} is no transformer followed by a pooling; choose another")
    return model.float().eval()


def declared_by(model: Any) -> Preparation:
    """The prompt is the one that `encode` takes by default."""
    return Preparation(
        most_tokens=model.max_seq_length,
        prompt=model.prompts.get(model.default_prompt_name) or "",
        lower_case=bool(model[0].do_lower_case),
        pooling=model[1].get_config_dict(),
        unit_length=isinstance(model[-1], _modules().Normalize),
    )


def _pool_by(steps: Sequence[nn.Module], encoder: TextEncoder) -> None:
    """Has the network return what the `steps` make of its tokens. A wrapper would change its layers' names."""
    tokeniser = encoder.processor
    prompt = encoder.preparation.prompt
    prompt_tokens = tokeniser(prompt)["input_ids"] if prompt else []
    if prompt_tokens and prompt_tokens[-1] in tokeniser.all_special_ids:
        prompt_tokens.pop()

    def pool(module: nn.Module, positional: Any, named: dict[str, Any], output: Any) -> dict[str, Any]:
        tokens = output["last_hidden_state"]
        mask = named.get("attention_mask", torch.ones(tokens.shape[:2], dtype=torch.long, device=tokens.device))
        features = {"token_embeddings": tokens, "attention_mask": mask, "prompt_length": len(prompt_tokens)}
        for step in steps:
            features = step.to(tokens.device)(features)
        return {"last_hidden_state": features["sentence_embedding"]}

    encoder.network.register_forward_hook(pool, with_kwargs=True)


def add_pooling(encoder: TextEncoder, model: Any) -> None:
    """That of the library's `model`. For a copy of the encoder that lacks the library's files, the saved one."""
    preparation = encoder.preparation
    if model is None:
        steps = [_modules().Pooling(**(preparation.pooling or {}))]
        if preparation.unit_length:
            steps.append(_modules().Normalize())
        _pool_by(steps, encoder)
        return
    # The library would cut a text of several windows.
    texts = [text for text in ["a", *encoder.examples()] if len(encoder.prepared(text).windows) == 1]
    expected = model.encode(texts, prompt=preparation.prompt, convert_to_tensor=True, show_progress_bar=False)
    _pool_by(list(model)[1:], encoder)
    # It also knows more ways to prepare a text than a prompt, such as a chat's template.
    outputs = encoder.outputs([encoder.prepared(text).windows[0] for text in texts])
    if not are_alike([outputs[:, : expected.shape[1]]], [expected], torch.float32):
        raise InputError(
            f"sentence-transformers prepares texts for {encoder.located.name} in a way that bayes-ood cannot follow. "
            "Choose another encoder, or give OODDetector that library's embeddings"
        )
