"""Finds speech models, in a folder or on the hub, and converts OpenAI's own Whisper weights for faster-whisper."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line

_BESIDE = ("tokenizer.json", "preprocessor_config.json")


def download_model(name: str, patterns: Sequence[str], cache: Path) -> Path:
    """The folder that holds a model's files from the Hugging Face hub.

    Once they are here, the hub is not asked again.
    """
    note = cache / "speech" / _cache_key(name, patterns)
    with suppress(OSError):
        if (folder := Path(note.read_text())).is_dir():
            return folder
    try:
        folder = Path(snapshot_download(name, allow_patterns=list(patterns)))
    except Exception as error:
        raise InputError(f"{name} is no folder, and cannot be had from the hub: {one_line(str(error))}") from None
    note.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=note.parent, delete=False) as written:
        written.write(str(folder))
    Path(written.name).replace(note)
    return folder


def find_whisper(name: str, cache: Path) -> Path:
    given = Path(name).expanduser()
    wanted = ("*.json", "model.bin", "model.safetensors", "vocabulary.txt")
    folder = given.resolve() if given.is_dir() else download_model(name, wanted, cache)
    if (folder / "model.bin").is_file():
        return folder
    weights = folder / "model.safetensors"
    if not weights.is_file():
        raise InputError(f"{name} holds no Whisper model: it has neither model.bin nor model.safetensors.")
    converted = cache / "speech" / f"whisper-{_cache_key(weights, weights.stat().st_mtime)}"
    if not converted.is_dir():
        converted.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=converted.parent) as scratch:
            try:
                _convert(folder, Path(scratch, "model"))
            except Exception as error:
                raise InputError(f"{name} cannot be read as a Whisper model: {one_line(repr(error))}") from None
            # Another command may have got there first.
            with suppress(OSError):
                Path(scratch, "model").rename(converted)
    return converted


def _cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _convert(source: Path, target: Path) -> None:
    """Converts Whisper's weights to CTranslate2's format.

    Its own converter needs PyTorch, which is a far larger download than the model.
    """
    config, generation, tokenizer = (
        json.loads((source / f"{name}.json").read_bytes()) for name in ("config", "generation_config", "tokenizer")
    )
    weights = load_file(source / "model.safetensors")
    spec = WhisperSpec(
        *(config[f"{part}_{n}"] for part in ("encoder", "decoder") for n in ("layers", "attention_heads"))
    )

    def linear(into: Any, *names: str) -> None:
        matrices = [weights[f"{name}.weight"] for name in names]
        zeros = np.zeros(len(matrices[0]), matrices[0].dtype)
        into.weight = np.concatenate(matrices)
        into.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])

    def norm(into: Any, name: str) -> None:
        into.gamma, into.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(into: Any, name: str, *fused: str) -> None:
        norm(into.layer_norm, f"{name}_layer_norm")
        for each, parts in zip(into.linear, (*fused, "out"), strict=True):
            linear(each, *(f"{name}.{part}_proj" for part in parts.split()))

    for stack, name in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        stack.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
        norm(stack.layer_norm, f"{name}.layer_norm")
        for n, layer in enumerate(stack.layer):
            attention(layer.self_attention, f"{name}.layers.{n}.self_attn", "q k v")
            if stack is spec.decoder:
                attention(layer.attention, f"{name}.layers.{n}.encoder_attn", "q", "k v")
            norm(layer.ffn.layer_norm, f"{name}.layers.{n}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.layers.{n}.fc1")
            linear(layer.ffn.linear_1, f"{name}.layers.{n}.fc2")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    timestamps = [f"<|{n * 0.02:.2f}|>" for n in range(config["vocab_size"] - len(ids))]
    spec.register_vocabulary([*sorted(ids, key=ids.get), *timestamps])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir()
    spec.save(str(target))
    for name in _BESIDE:
        shutil.copyfile(source / name, target / name)
