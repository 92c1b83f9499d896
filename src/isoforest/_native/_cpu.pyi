KERNELS: tuple[str, ...]
AVAILABLE: tuple[str, ...]

def kernel_level() -> int: ...
