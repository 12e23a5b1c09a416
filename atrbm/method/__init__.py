"""The paper's method, in the paper's order. docs/method.md explains each reading.

1. `tags`: items as rows of tags, and the dominant group D (Eqs. 3 and 4).
2. `preference`: two RBMs with attention between them, the probability model and the surrogate
   (Eqs. 7–15). The RBM itself (Eqs. 5, 6, 12 and 13) is in `atrbm.rbm`.
3. `population`: sampling and screening (Section II-C).
4. `algorithm`: Algorithm 1. Its class is `atrbm.AtRBM`, which has the methods of 1 and 2.
5. `rows`: the method as the rows of Tables II and III.
6. `rivals`: the other searches of Table III.
"""
