"""Runs Prometheus's promtool."""

import subprocess
from pathlib import Path

from harness.toolchains import debian_program


def promtool(*arguments: str | Path, text: str = "") -> tuple[int, str]:
    """Returns its exit status and all that it printed. `text` is its input."""
    program = debian_program("prometheus", "promtool")
    done = subprocess.run(
        [program, *arguments], input=text, capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr
