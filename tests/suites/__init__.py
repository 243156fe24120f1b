"""Replay the tests of other projects, loaded from their installed packages. `make suites` writes the report."""
