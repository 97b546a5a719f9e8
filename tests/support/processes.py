"""Running programs as a user would."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(*arguments, first_on_path=None, **options):
    path = os.pathsep.join(map(str, filter(None, (first_on_path, ROOT))))
    return run(sys.executable, *arguments, **{**options, "env": {"PYTHONPATH": path, **options.get("env", {})}})


def run(*command, env=None, status=0, timeout=120, **options):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done
