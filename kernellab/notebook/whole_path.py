"""A group of `Lab` methods."""

from kernellab.notebook.sitting import Sitting


class WholePathMethods(Sitting):
    pass
