"""`python -m emulator` is the `schedlab` command."""

from emulator.cli.app import main

main()
