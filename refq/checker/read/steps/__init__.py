"""From one-step updates to a `History`.

`grouping` tells the learners apart, and `layout` a table's states from its actions. `alignment`
matches updates to steps, `episodes` finds their starts and ends, and `draws` how each action was
chosen. `updates` writes the history.
"""
