"""The rules that only one family or dialect uses, each in a file of its name."""
