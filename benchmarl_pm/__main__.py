"""`python -m benchmarl_pm` is the `benchmarl-pm` command."""

from benchmarl_pm.cli import main

main()
