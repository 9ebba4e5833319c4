"""What names say: a file's of its format, and a function's of its domain."""

from pathlib import Path


def suffix_of(path: Path) -> str:
    """The extension in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def domain_name(function: str) -> str:
    """A slot's domain ends at its first hyphen, so the domain itself can hold none."""
    return function.strip().replace("-", "_")


def slot_name(domain: str, path: tuple[str, ...]) -> str:
    """Return the slot of the argument at `path`, such as `ship-address.city`."""
    return f"{domain}-{'.'.join(key.strip() for key in path)}"
