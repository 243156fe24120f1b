"""Run cases on backends."""
