"""The fused training kernel. It computes what `rbm.training` does, so nobody has to read it."""
