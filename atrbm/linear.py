"""The closed-form item-to-item regression that the EASE baseline and `hybrid` share."""

import numpy as np
from scipy import linalg, sparse


def ease(likes: sparse.csr_array, ridge: float) -> np.ndarray:
    """EASE (Steck 2019): the B that minimises ‖X − XB‖² + ridge ‖B‖² with a zero diagonal.

    `likes` is X, users × items. Returns items × items; a user's scores are `x @ B`.
    """
    users, items = likes.shape
    likes = likes.astype(float)
    if users < items:  # Woodbury: invert users × users; the factor 1 / ridge cancels below
        kernel = (likes @ likes.T).toarray() + ridge * np.eye(users)
        inverse = -(likes.T @ linalg.solve(kernel, likes.toarray(), assume_a="pos"))
        inverse[np.diag_indices(items)] += 1
    else:
        gram = (likes.T @ likes).toarray()
        gram[np.diag_indices(items)] += ridge
        inverse = linalg.inv(gram, overwrite_a=True)
    inverse /= -inverse.diagonal().copy()
    np.fill_diagonal(inverse, 0)
    return inverse
