"""A backend is anything that answers a case. Ours go through the same interface as anyone's."""
