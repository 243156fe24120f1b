"""What every kernel builds on: tensors, the device interface, and the cache of compiled code."""
