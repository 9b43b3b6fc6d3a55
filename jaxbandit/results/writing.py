"""Every file is written whole or not at all, and replaces only an earlier file of its own kind."""

import os
import re
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# A file shows its kind within this many bytes.
_HEAD = 1024
# Windows cannot replace a file while a reader, such as a virus scanner, has it open. These are seconds.
_PAUSES = 0.01, 0.05, 0.2, 0.7


class Kind(NamedTuple):
    name: str  # as in "it is not a saved result"
    start: bytes  # a regular expression for how such a file starts


PICTURES = {
    "png": Kind("a PNG picture", rb"\x89PNG"),
    "pdf": Kind("a PDF picture", rb"%PDF"),
    "svg": Kind("an SVG picture", rb"(?s)(<\?xml.*)?<svg"),
}


def check_target(path: str | os.PathLike[str], kind: Kind) -> Path:
    """Refuse a path that cannot or must not be written. Returns the file that it stands for, through any links."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        folder = target.parent if Path(path).is_symlink() else Path(path).parent
        raise FileNotFoundError(f"cannot write {path}: there is no folder {folder}")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if os.path.lexists(target) and not _may_replace(target, kind):
        raise ValueError(f"{path} exists and is not {kind.name}, so it is left as it was; give another name")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"cannot write {path}: it or its folder is protected")
    return target


def write_whole(path: str | os.PathLike[str], data: bytes, kind: Kind) -> None:
    """Write a draft beside the file, and put it in the file's place only once all of it is on the disk."""
    target = check_target(path, kind)
    draft = target.with_name(f".jaxbandit-{uuid.uuid4().hex[:12]}")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                _copy_access(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, target)
    except OSError as error:
        reason = error.strerror or error
        raise OSError(error.errno, f"cannot write {path}, which is left as it was: {reason}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _may_replace(target: Path, kind: Kind) -> bool:
    if not target.is_file():  # Reading a pipe or a device could wait for ever.
        return False
    with open(target, "rb") as file:
        head = file.read(_HEAD)
    # An empty file, such as one from `tempfile`, has nothing to lose.
    return not head or re.match(kind.start, head) is not None


def _copy_access(old: Path, new: Path) -> None:
    """A private file stays private, and a shared one stays shared, as far as the file system lets this user."""
    status = old.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)


def _replace(draft: Path, target: Path) -> None:
    for pause in _PAUSES:
        try:
            return os.replace(draft, target)
        except PermissionError:
            time.sleep(pause)
    os.replace(draft, target)
