"""Python code as people write it, made to run on a probe."""
