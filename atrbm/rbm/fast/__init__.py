"""The fused training kernel. It computes what `rbm.training` does, so nobody has to read it."""

# With fewer units than this in both layers, an RBM's weights fit in a core's first cache, and in
# the shared memory of a GPU's block.
NARROW = 48
