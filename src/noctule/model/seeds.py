"""Random streams that depend on the run's seed and their own name, and on nothing else."""

from hashlib import sha256


def stream_seed(seed: int, name: str) -> int:
    """The seed of one named stream, for `random.Random` or `numpy.random.default_rng`."""
    return int.from_bytes(sha256(f"{seed}:{name}".encode()).digest()[:8])
