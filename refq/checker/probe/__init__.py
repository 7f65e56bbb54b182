"""The hostile world in which parts and ports are played. It needs only the standard library."""
