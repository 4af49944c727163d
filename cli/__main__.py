"""`python -m graphtextack.cli` is the `graphtextack` command."""

from graphtextack.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
