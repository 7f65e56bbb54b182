"""Read a running learner's updates, and hand them to the judge as a `History`.

While it runs, the `reader` routes the subject's code through the `hooks`. During the `windows`,
they note in a `recording` the `events`, and what each number was made of (`expressions`, `tables`).

Afterwards `rule` reads each write as an update, and `world` finds the call that paid its reward.
`steps` matches one-step updates to that world's steps, `returns` does so for Monte Carlo and n-step
methods, and `learners` puts it all together. It needs only the standard library.
"""
