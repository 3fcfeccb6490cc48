"""Tools for NumPy arrays and kernels, which know nothing of Markov chains."""
