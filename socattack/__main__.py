"""`python -m socattack` is the `socattack` command."""

from socattack.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
