"""Runs `console exec="on"` blocks one command at a time.

markdown-exec's own runner joins them into one script, and so sees only the last exit status.
Here `returncode="N"` is expected of the last command, and 0 of every other.
"""

import logging
import re
import subprocess
from typing import Any

from markdown import Markdown
from markdown_exec import MarkdownConverter, code_block, validator

log = logging.getLogger("mkdocs.console")


def transcript(source: str, returncode: int) -> str:
    """Each `$ command`, which may span lines, followed by what it printed."""
    commands = [command.rstrip() for command in re.split(r"^\$ ", source, flags=re.MULTILINE)[1:]]
    statuses = [0] * (len(commands) - 1) + [returncode]
    text = ""
    for command, status in zip(commands, statuses, strict=True):
        run = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        )
        if run.returncode != status:
            log.warning("`%s` exited %d, not %d:\n%s", command, run.returncode, status, run.stdout)
        text += f"$ {command}\n{run.stdout}"
    return text.rstrip()


def _format(
    source: str, _language: str, _css: str, options: dict[str, Any], md: Markdown, **_: Any
) -> str:
    try:
        text = transcript(source, options["returncode"])
    except ValueError as error:  # SuperFences would swallow it, and the build would pass.
        log.warning("Cannot run this block (%s):\n%s", error, source)
        raise
    if not options["source"]:
        return ""
    return MarkdownConverter(md).convert(code_block("console", text, **options["extra"]))


FENCE = {"name": "console", "class": "console", "validator": validator, "format": _format}
