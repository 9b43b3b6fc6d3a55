"""Keeping compiled programs between runs, in JAX's persistent cache.

That cache belongs to the whole process. So it is switched on only while one of our programs compiles, and JAX's
settings are then put back. If the user has given JAX a cache folder, that is used in place of ours.
"""

import shutil
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache.compilation_cache import reset_cache

MOST_BYTES = 2**26
"""Room for several hundred programs, and quick to check. JAX drops those that were used longest ago."""

_FOLDER, _LEAST_SECONDS = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
# By default JAX keeps only what took this long to compile, and a study is often several programs that each take less.
_JAXS_LEAST_SECONDS = 1
_CHECKSUM = ".crc"


class _Cache:
    """Threads compile side by side. The first to begin changes the settings, and the last to end restores them."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.before: dict[str, object] = {}
        self.ours: dict[str, object] = {}
        self.is_checked, self.has_failed = False, False

    @contextmanager
    def switched_on(self) -> Iterator[Path | None]:
        """Yields our folder, if that is the one in use."""
        with self.lock:
            if not self.users:
                self.ours = self._settings()
                self.before = {name: jax.config.values[name] for name in self.ours}
                self._apply(self.ours)
            self.users += 1
            folder = self.ours.get(_FOLDER)
        try:
            yield None if folder is None else Path(str(folder))
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self._restore()

    def give_up(self) -> None:
        with self.lock:
            self.has_failed = True
            self._restore()

    def _settings(self) -> dict[str, object]:
        now = jax.config.values
        settings: dict[str, object] = {_LEAST_SECONDS: 0} if now[_LEAST_SECONDS] == _JAXS_LEAST_SECONDS else {}
        if now[_FOLDER] is not None or not now["jax_enable_compilation_cache"] or self.has_failed:
            return settings
        # With no home, or one that cannot be written to, there is no cache.
        with suppress(OSError, RuntimeError):
            folder = platformdirs.user_cache_path("jaxbandit", appauthor=False) / "programs"
            # Whoever can write a program there can run code as this user.
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not self.is_checked:
                _drop_damaged(folder)
                self.is_checked = True
            settings |= {_FOLDER: str(folder), "jax_raise_persistent_cache_errors": True}
            if now["jax_compilation_cache_max_size"] == -1:
                settings["jax_compilation_cache_max_size"] = MOST_BYTES
        return settings

    def _restore(self) -> None:
        # After Ctrl-C, or on another thread, the user may have changed a setting in the meantime.
        now = jax.config.values
        self._apply({name: self.before[name] for name, value in self.ours.items() if now[name] == value})
        self.ours = {}

    def _apply(self, settings: dict[str, object]) -> None:
        for name, value in settings.items():
            jax.config.update(name, value)
        if _FOLDER in self.ours:
            reset_cache()


_cache = _Cache()


def with_cache(compile_program: Callable[[], object]) -> None:
    """Call it with the cache on. If the cache fails, this process does without."""
    with _cache.switched_on() as folder:
        try:
            compile_program()
        except Exception as error:
            if folder is None:
                raise
            _cache.give_up()
            # A fault in the program itself is raised again here, and costs the cache nothing.
            compile_program()
            # JAX would never replace an entry that it cannot use. A cache that was only busy is sound.
            if not isinstance(error, TimeoutError):
                shutil.rmtree(folder, ignore_errors=True)
        else:
            if folder is not None:
                _record_checksums(folder)


def _record_checksums(folder: Path) -> None:
    """Where JAX compresses with zstd it keeps no checksum, and would run damaged machine code."""
    with suppress(OSError):  # Another process may be dropping entries.
        for entry in folder.glob("*-cache"):
            if not entry.with_suffix(_CHECKSUM).exists():
                entry.with_suffix(_CHECKSUM).write_bytes(_checksum_of(entry))


def _drop_damaged(folder: Path) -> None:
    for recorded in folder.glob(f"*{_CHECKSUM}"):
        entry = recorded.with_suffix("")
        with suppress(FileNotFoundError):
            if recorded.read_bytes() == _checksum_of(entry):
                continue
        entry.unlink(missing_ok=True)
        recorded.unlink(missing_ok=True)


def _checksum_of(entry: Path) -> bytes:
    return zlib.crc32(entry.read_bytes()).to_bytes(4)
