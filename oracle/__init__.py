"""Cases, verdicts, backends and reports."""
