"""Writing a file whole or not at all. Every file that evinet writes goes through `replacing`."""

import errno
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: str | Path, *, private: bool = False) -> Iterator[Path]:
    """Yield an empty scratch file, whose content goes to `path` once the block ends without an error.

    A file that is replaced keeps its mode and owner. A symbolic link stays, and its file is replaced.
    A device or a pipe is written to. A new `private` file is readable by its owner only, from its first byte.
    """
    path = Path(path)
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    with _sending(path) if is_stream(path) else _renaming(path, private) as scratch:
        yield scratch


def write_file(path: str | Path, content: str | bytes, *, private: bool = False) -> None:
    """Replace `path` with `content`. Text is written as UTF-8."""
    with replacing(path, private=private) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def is_stream(path: Path) -> bool:
    """Whether `path` is a device, a pipe or our own standard output: these are written to, not replaced."""
    return path.exists() and not path.is_dir() and (not path.is_file() or is_open_as(path, 1))


def is_open_as(path: Path, descriptor: int) -> bool:
    """Whether `path` is the file behind a descriptor, such as 0 for standard input."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False


@contextmanager
def blaming(target: str | Path) -> Iterator[None]:
    """Report a full disk as an error of `target`, whichever scratch file or library ran into it."""
    try:
        yield
    except Exception as error:
        if number := _write_failure(error):
            raise OSError(number, os.strerror(number), str(target)) from error
        raise


def _write_failure(error: BaseException | None) -> int | None:
    """The error number, if this error or one that led to it says that a write found no room."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            return error.errno
        match getattr(error, "sqlite_errorname", None):
            case "SQLITE_FULL":
                return errno.ENOSPC
            case "SQLITE_IOERR_WRITE":  # all that SQLite says of a quota or a limit on a file's size
                return errno.EIO
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def _renaming(path: Path, private: bool) -> Iterator[Path]:
    real = Path(os.path.realpath(path))
    old = path.stat() if path.exists() else None
    if old and private and not old.st_size:
        old = None  # an empty placeholder's mode was not chosen with a secret in mind
    # The end of the name is kept, since some writers choose their format by it.
    scratch = real.with_name(f".{secrets.token_hex(4)}.{real.name[-50:]}")
    try:
        with blaming(path):
            scratch.touch(0o600 if private or old else 0o666, exist_ok=False)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if old:
                _copy_access(old, scratch)
            scratch.replace(real)
    except OSError as error:
        if str(error.filename) == str(scratch):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def _copy_access(old: os.stat_result, new: Path) -> None:
    # Only root may give a file away, and a memory stick's file system has neither owners nor modes.
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
    with suppress(OSError):
        new.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def _sending(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="evinet-") as folder:
        scratch = Path(folder, path.name)
        with blaming(Path(folder).parent):
            scratch.touch()
            yield scratch
        # Opening /dev/stdout anew would empty a file that the shell is appending to.
        target = os.dup(1) if is_open_as(path, 1) else path
        with blaming(path), open(target, "wb") as stream, scratch.open("rb") as content:
            shutil.copyfileobj(content, stream)
