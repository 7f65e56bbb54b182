"""Read a running learner's updates, and hand them to the judge as a `History`.

While it runs: `rewriting` routes the subject's code through the `reader`, which notes in `events`
what each number was made of (`expressions`, `tables`, `library`) during the `windows`.

Afterwards: `rule` reads each write as an update, `world` finds the steps, `draws` how the actions
were chosen, and `learners` puts them together. A step with `traces` is restated as one update.
Monte Carlo and n-step updates, and `tallies` of returns, are `credits` to the steps of `timelines`.
All of it needs only the standard library.
"""
