"""Writing `--fix`'s output whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..terminal import BadInputError
from .source import STDIN, Source


@contextmanager
def replacing(path: str, source: Source) -> Iterator[Callable[[str], object]]:
    """Yields a function that writes text in the source's encoding. The file appears only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if path == STDIN or (os.path.exists(target) and not os.path.isfile(target)):
        raise BadInputError(f"{path}: --fix needs the path of a regular file")
    draft = target.with_name(f".otel-reasoning-{os.urandom(8).hex()}")
    try:
        # Half of a surrogate pair can only be inside a JSON string, where its escape is what the input had.
        with draft.open("x", encoding=source.encoding, errors="backslashreplace", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write("\ufeff" if source.has_mark else "")
            yield file.write
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInputError(f"{path}: cannot be written: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()
