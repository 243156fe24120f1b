"""Save a case as a bug report that runs without opgold."""
