"""Hand out probes where a subject calls `gymnasium.make`."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium

from refq.checker.probe.env import ProbeEnv
from refq.checker.probe.stage import Stage
from refq.checker.probe.world import world_like


@contextlib.contextmanager
def probes_from_make(stage: Stage) -> Iterator[None]:
    real_make = gymnasium.make

    def make(
        id: Any, render_mode: str | None = None, new_step_api: Any = None, **options: Any
    ) -> ProbeEnv:
        key = repr((id, sorted(options.items())))
        if key not in stage.worlds:
            if isinstance(id, str) and id not in gymnasium.registry:
                id = re.sub(r"-v\d+$", "", id)  # A retired version stands for the current one.
            with warnings.catch_warnings(action="ignore"):
                stage.worlds[key] = world_like(real_make(id, **options))
        probe = ProbeEnv(stage, stage.worlds[key])
        probe.render_mode = render_mode
        return probe

    gymnasium.make = make  # type: ignore[assignment]
    try:
        yield
    finally:
        gymnasium.make = real_make
