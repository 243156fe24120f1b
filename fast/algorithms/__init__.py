"""Algorithms that ops are made of, written once over the device interface."""
