"""YAML files, with each value as it was typed."""

from pathlib import Path
from typing import Any

import yaml

from dst_cl import InputError, read_lines

SUFFIXES = (".yml", ".yaml")
_RESOLVED = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _TextLoader(yaml.SafeLoader):
    """It knows nulls and merge keys, and leaves a value such as `no` or `007` as text."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag in _RESOLVED]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def read_yaml(path: Path, encoding: str | None = None) -> Any:
    """Return a file's one document, as text, None, lists and dicts."""
    text = "".join(read_lines(path, encoding)).replace("\N{NO-BREAK SPACE}", " ")
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
