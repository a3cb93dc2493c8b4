"""The package's one exception."""


class Error(ValueError, RuntimeError):
    """A bad model, a bad input or a missing device.

    It is both a ValueError and a RuntimeError, which are what scripts written for other runtimes catch. `status` is
    "invalid", "unsupported", "out of memory", "input or output error", "device error" or "cancelled".
    """

    __module__ = "tegula"

    def __init__(self, message: str, status: str = "invalid") -> None:
        super().__init__(message)
        self.status = status
