"""`python -m worldstore`."""

from worldstore.cli import main

raise SystemExit(main())
