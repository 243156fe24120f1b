"""Replays the Rust tests of the projects that the dialects follow."""
