"""Fused CPU kernels on NumPy views of Paddle's tensors. Numba compiles them on first use, and caches the result.

Paddle runs each element-wise operation as its own pass over memory, several of them not vectorized. These release the
interpreter lock, use one thread, and give the same bits on every run.
"""
