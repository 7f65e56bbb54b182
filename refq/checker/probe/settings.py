"""The settings that refq passes to a part or a port.

They are chosen so that no two of them, their complements or their products coincide.
"""

ONE_STEP_SETTINGS = {"alpha": 0.2, "gamma": 0.9, "epsilon": 0.3}
SETTINGS = {**ONE_STEP_SETTINGS, "lambda": 0.65, "n": 3}
