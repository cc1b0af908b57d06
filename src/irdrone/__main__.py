"""`python -m irdrone`, which is how torchrun starts training."""

from irdrone.cli.main import main

main()
