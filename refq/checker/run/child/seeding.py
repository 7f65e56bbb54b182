"""Make a run repeatable: wherever a generator would ask the system for entropy, it gets ours."""

from __future__ import annotations

import random
from typing import Any

from refq.checker.run.child.importing import Finder


def seed_everything(seed: int, finder: Finder) -> None:
    entropy = random.Random(f"entropy {seed}").getrandbits
    real_seed = random.Random.seed

    def seed_python(self: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(self, entropy(128) if a is None else a, version)

    def seed_numpy(module: Any) -> None:
        # Every unseeded SeedSequence calls this: so `default_rng()`, and Gymnasium's generators.
        module.bit_generator.randbits = entropy
        module.seed(seed % 2**32)

    def seed_old_gym(module: Any) -> None:
        if create := getattr(module, "create_seed", None):
            module.create_seed = lambda a=None, **k: create(entropy(64) if a is None else a, **k)

    random.Random.seed = seed_python  # type: ignore[method-assign]
    random.seed = vars(random)["_inst"].seed
    random.seed(seed)
    finder.after_import("numpy.random", seed_numpy)
    finder.after_import("gym.utils.seeding", seed_old_gym)
    finder.after_import("torch", lambda torch: torch.manual_seed(seed))
