"""Judges for ops with several right answers, each in the file of its family or dialect."""
