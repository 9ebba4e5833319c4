"""The file that describes a saved model, and that marks its folder as complete."""

from pathlib import Path
from typing import Any

from dst_cl.data.documents import check_format, check_seal
from dst_cl.data.files import PathLike, read_json
from dst_cl.errors import InputError

MANIFEST = "model.json"


def read_manifest(model: PathLike) -> tuple[Path, Any]:
    """Return the folder and the checked manifest of a model, or of a finished run's model."""
    folder = Path(model).expanduser()
    for path in (folder / MANIFEST, folder / "model" / MANIFEST):
        if path.is_file():
            manifest = read_json(path)
            check_format(manifest, path)
            check_seal(manifest, path, manifest["format"])
            return path.parent, manifest
    raise InputError(f"{folder}: not a saved model, since it holds no {MANIFEST}.")
