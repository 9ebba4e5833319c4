"""What a file's name says of its format."""

from pathlib import Path


def suffix_of(path: Path) -> str:
    """The extension in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
