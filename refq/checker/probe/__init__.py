"""The world that a subject is run on, and the record of what it does there."""
