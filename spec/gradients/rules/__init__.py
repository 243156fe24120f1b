"""One gradient rule for each core op, in the file of its family. docs/adding-an-op.md says how to write one."""
