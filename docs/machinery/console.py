"""Shows `console` blocks, and runs those with `exec="on"`, one command at a time.

markdown-exec's own runner joins them into one script, and so sees only the last exit status.
Here `returncode="N"` is expected of the last command, and 0 of every other. A block that runs is
shown only if it has `source="console"`.

Each command is a block of its own, whose `$` is drawn by the style sheet, and its output is
another with no copy button. So a copy holds the command alone.
"""

import html
import logging
import re
import subprocess
from typing import Any

from markdown import Markdown

log = logging.getLogger("mkdocs.console")


def _output(command: str, status: int) -> str:
    run = subprocess.run(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    if run.returncode != status:
        log.warning("`%s` exited %d, not %d:\n%s", command, run.returncode, status, run.stdout)
    return run.stdout.rstrip().removeprefix("\N{BYTE ORDER MARK}")


def _block(classes: str, text: str) -> str:
    return f'<div class="highlight {classes}"><pre><code>{html.escape(text)}</code></pre></div>'


def _validate(_language: str, given: dict[str, str], options: dict[str, Any], *_: Any) -> bool:
    options.update(given)
    return True


def _format(
    source: str, _language: str, _css: str, options: dict[str, Any], md: Markdown, **_: Any
) -> str:
    before, *commands = map(str.rstrip, re.split(r"^\$ ", source, flags=re.MULTILINE))
    status, runs = options.get("returncode", "0"), options.get("exec") == "on"
    if before or not commands or not status.isdigit():
        # SuperFences would swallow an exception, and the build would pass.
        log.warning("This block needs `$ ` before each command, and a whole status:\n%s", source)
        return ""
    shown = ""
    for count, command in enumerate(commands, 1):
        shown += _block("command", command)
        if runs and (output := _output(command, int(status) if count == len(commands) else 0)):
            shown += _block("output no-copy", output)
    return f'<div class="console">{shown}</div>' if options.get("source") or not runs else ""


FENCE = {"name": "console", "class": "console", "validator": _validate, "format": _format}
