"""A group of `Lab` methods."""

from kernellab.notebook.sitting import Sitting


class PressureMethods(Sitting):
    pass
