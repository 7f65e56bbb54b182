"""`python -m refq` is the `refq` command."""

from refq.cli.app import main

main()
