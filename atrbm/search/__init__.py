"""Models that answer one user: the surrogate, the searches, and `Search` around them."""
