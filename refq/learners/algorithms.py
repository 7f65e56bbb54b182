"""The names of the learners."""

VALUE_LEARNERS = ("q-learning", "sarsa", "expected-sarsa", "double-q")
ALGORITHMS = (*VALUE_LEARNERS, "reinforce")
