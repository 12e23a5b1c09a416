"""ConvMF and ATRank, on NumPy. The tests check their gradients against those of JAX."""
