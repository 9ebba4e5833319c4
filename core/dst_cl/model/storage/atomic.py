"""Writes that a kill leaves either whole or absent, and that widen nobody's rights."""

import errno
import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any

from filelock import FileLock, Timeout

from dst_cl.data.files import reading
from dst_cl.errors import InputError

_STAGING_PREFIX = ".partial-"
_LOCK = ".dst-cl.lock"
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


def check_free(folder: Path) -> None:
    """Refuse a place that is taken. An empty folder is free, and so is a new volume."""
    with reading(folder, "a folder to write to"):
        if folder.exists() and (not folder.is_dir() or _contents(folder)):
            raise InputError(f"{folder} exists, and is never written over. Choose another --out.")


def _contents(folder: Path) -> list[Path]:
    ours = (_STAGING_PREFIX, "lost+found")
    return [entry for entry in folder.iterdir() if not entry.name.startswith(ours)]


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Hold a free folder during the work that will fill it. It gives scratch space on its disk."""
    check_free(folder)
    with ExitStack() as stack:
        try:
            name = hashlib.sha256(os.fsencode(folder.resolve().name)).hexdigest()[:12]
            scratch = stack.enter_context(_scratch(folder.resolve(), name))
        except Timeout as error:
            raise InputError(f"Another process is writing {folder}.") from error
        except (OSError, RuntimeError) as error:  # RuntimeError is a loop of symbolic links.
            raise InputError(f"Cannot write {folder}: {error}.") from error
        check_free(folder)
        yield scratch


@contextmanager
def staged(path: Path, last: str = "") -> Iterator[Path]:
    """Yield a path at which to build a file or folder, which then takes `path`'s place.

    A folder that exists may be a mount point, so it is filled instead, with the entry `last` last.
    """
    target = path.resolve()
    with writing(path), _scratch(target, token_hex(6)) as scratch:
        draft = scratch / (target.name or "draft")
        yield draft
        (scratch / ".new").touch()
        usual = stat.S_IMODE((scratch / ".new").stat().st_mode)
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # Some file systems have no rights to set.
                file.chmod(usual)  # safetensors ignores the umask.
        if draft.is_dir() and target.is_dir():
            check_free(path)
            for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == last):
                entry.rename(target / entry.name)
        else:
            if target.is_file():
                _inherit_rights(draft, target.stat())
            draft.replace(target)


def _inherit_rights(file: Path, old: os.stat_result) -> None:
    for owner in (-1, old.st_uid):  # Only root may give a file away.
        with suppress(OSError, AttributeError):
            os.chown(file, owner, old.st_gid)
    strangers = 0 if file.stat().st_gid == old.st_gid else stat.S_IRWXG
    with suppress(OSError):
        file.chmod(stat.S_IMODE(old.st_mode) & ~strangers)


@contextmanager
def _scratch(target: Path, name: str) -> Iterator[Path]:
    """A private folder on `target`'s file system, locked so that it can be told from a dead one."""
    place = target if target.is_dir() else target.parent
    place.mkdir(parents=True, exist_ok=True)
    remove_drafts(place, target.name)
    scratch = place / f"{_STAGING_PREFIX}{name}"
    scratch.mkdir(mode=0o700, exist_ok=True)
    with FileLock(scratch / _LOCK, timeout=0):
        try:
            (scratch / ".live").touch()
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):  # Windows deletes no open file, so the lock has only now gone.
        scratch.rmdir()


def remove_drafts(folder: Path, name: str = "") -> None:
    """Delete what killed writes left. Drafts of earlier releases are known by their `name`."""
    for scratch in folder.glob(f"{_STAGING_PREFIX}*"):
        with suppress(OSError):  # A `Timeout` means that its writer is alive.
            if (scratch / ".live").exists() or (name and (scratch / name).exists()):
                with FileLock(scratch / _LOCK, timeout=0):
                    shutil.rmtree(scratch)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a full or failing disk as an `OSError`, whichever library met it."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:
            # safetensors and tokenizers give the number only in their message.
            found = re.search(r"os error (\d+)", str(cause))
            number = int(found[1]) if found else getattr(cause, "errno", None)
            if number in _DISK_FAULTS:
                raise OSError(number, f"Could not write {path}: {os.strerror(number)}.") from error
            cause = cause.__cause__
        raise


def write_text(path: Path, text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    """Write `value` as indented JSON, whole or not at all."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_json_lines(path: Path, records: Iterable[Any]) -> None:
    """Write each record as a line of JSON, whole or not at all."""
    write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))
