"""`python -m feeler`."""

from feeler.cli.main import main

main()
