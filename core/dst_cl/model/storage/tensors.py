"""Weights, and nested tensors and JSON data, as safetensors files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from dst_cl.data.files import reading
from dst_cl.errors import InputError, PluginError
from dst_cl.model.storage.atomic import staged

_TENSOR = "__tensor__"


def host_copy(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: each.detach().to("cpu", copy=True).contiguous() for name, each in tensors.items()}


def save_weights(
    path: Path, tensors: Mapping[str, torch.Tensor], metadata: dict[str, str] | None = None
) -> None:
    with staged(path) as draft:
        # Copies, because safetensors refuses tensors that share memory.
        save_file(host_copy(tensors), draft, metadata)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # A mapped file that is overwritten, as by `cp`, would kill the process with SIGBUS.
        with reading(path, "saved state"), safe_open(path, "pt", backend="pread") as file:
            yield file
    except SafetensorError as error:
        raise InputError(f"{path}: damaged: {error}.") from error


def load_weights(path: Path) -> dict[str, torch.Tensor]:
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}


def save_tree(path: Path, tree: Any) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def pack(node: Any, place: str) -> Any:
        if isinstance(node, torch.Tensor):
            key = str(len(tensors))
            tensors[key] = node
            return {_TENSOR: key}
        if isinstance(node, dict) and all(isinstance(key, str) for key in node):
            return {key: pack(value, f"{place}/{key}") for key, value in node.items()}
        if isinstance(node, list):
            return [pack(value, f"{place}/{index}") for index, value in enumerate(node)]
        if node is None or isinstance(node, str | int | float):
            return node
        raise PluginError(
            f"Cannot save the {type(node).__name__} at '{place}'. State must be tensors, numbers, "
            "text, lists, and dicts with text keys."
        )

    layout = json.dumps(pack(tree, ""))
    save_weights(path, tensors, {"tree": layout})


def load_tree(path: Path, device: torch.device | str = "cpu") -> Any:
    with _opened(path) as file:

        def unpack(node: dict[str, Any]) -> Any:
            return file.get_tensor(node[_TENSOR]).to(device, copy=True) if _TENSOR in node else node

        return json.loads(file.metadata()["tree"], object_hook=unpack)
