"""The data that only one family or dialect needs, each in a file of its name."""
