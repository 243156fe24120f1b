"""`opgold.Tensor`: a handle on shared storage, with every op as a method."""
