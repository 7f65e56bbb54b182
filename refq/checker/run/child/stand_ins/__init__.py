"""Stand-ins for what a subject expects and may not find. Each is set up only when it is needed."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from refq.checker.run.child.session import Session


def install(session: Session) -> None:
    time.sleep = lambda _: None
