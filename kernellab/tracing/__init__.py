"""From kernels and host code, as their author wrote them, to plans."""
