"""What names say: a file's of its format, and a function's of its domain."""

from pathlib import Path


def suffix_of(path: Path) -> str:
    """The extension in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def domain_name(function: str) -> str:
    """A slot's domain ends at its first hyphen, so the domain itself can hold none."""
    return function.strip().replace("-", "_")
