"""Sort failures by cause, and find what shows each: examples, a name, a remedy and a pattern."""
