"""The `refq` command: argument parsing, tables and plots."""
