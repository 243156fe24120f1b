"""A score for verdicts at model sizes: how many correct results a rule refuses, and how many faulty ones it catches."""
