"""The fused training kernel. It computes what `rbm.training` does, so nobody has to read it."""

# The most units in a layer of a narrow RBM, whose weights stay in a core's cache or, with the
# biases, fit in the shared memory of a GPU's block.
NARROW_ON_CPU, NARROW_ON_GPU = 200, 47
