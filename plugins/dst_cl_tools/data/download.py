"""`dst_cl.download`: fetch a benchmark's data, check it, and only then put it in place."""

import os
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pooch

from dst_cl import Benchmark, InputError, Registry, claimed
from dst_cl.config import source_of
from dst_cl.model import staged


def download(
    benchmark: str | Benchmark,
    out: str | os.PathLike[str],
    *,
    url: str | None = None,
    sha256: str | None = None,
    registry: Registry | None = None,
) -> Path:
    """Download a benchmark's data into the new folder `out`, as `dst-cl data download` does.

    `url` names a mirror of the same zip file, and `sha256` the checksum to demand of it.
    """
    registry = registry or Registry.installed()
    chosen: Benchmark = (
        registry.get("benchmark", benchmark)() if isinstance(benchmark, str) else benchmark
    )
    archive, folder = chosen.archive, Path(out).expanduser()
    if archive is None:
        raise InputError(f"The benchmark '{chosen.name}' has nothing to download.")
    address = url or archive.url
    with claimed(folder), staged(folder) as draft:
        scratch = draft.with_name(f"{draft.name}.download")
        try:
            file = pooch.retrieve(address, sha256 or archive.sha256, "archive.zip", scratch)
            with ZipFile(file) as zipped:
                zipped.extractall(scratch / "contents")
        except (OSError, ValueError, BadZipFile) as error:
            raise InputError(f"Could not download {address}: {error}") from error
        contents = scratch / "contents" / archive.folder
        try:
            chosen.verify(source_of(contents, registry))
        except InputError as error:
            cause = str(error).replace(str(scratch / "contents") + os.sep, "")
            raise InputError(f"{address} does not hold the expected data. {cause}") from error
        contents.rename(draft)
    return folder
