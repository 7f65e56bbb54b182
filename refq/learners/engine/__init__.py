"""What runs a learner's file: sampling, seeds, threads, history and compilation.

Nothing here decides what an algorithm learns. `refq.learners.interface` says what it provides.
"""
