"""Seeded streams and hashes that are the same in every process."""

from hashlib import blake2b
from random import Random

# Upstream's alphabet for generated names. It has no vowels, so that no name spells a word.
_NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_PAIRS = [first + second for first in _NAME_ALPHABET for second in _NAME_ALPHABET]
_LONGEST_PREFIX = 58


def stable_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def stream(seed: int, owner: str) -> Random:
    """Return a random stream for this owner alone, so that one owner's draws never shift another's."""
    return Random(stable_hash(f"{seed}/{owner}"))


def generated_name(prefix: str, entropy: int) -> str:
    entropy, first = divmod(entropy, len(_PAIRS))
    entropy, second = divmod(entropy, len(_PAIRS))
    last = _NAME_ALPHABET[entropy % len(_NAME_ALPHABET)]
    return f"{prefix[:_LONGEST_PREFIX]}{_PAIRS[first]}{_PAIRS[second]}{last}"


def new_uid(random: Random) -> str:
    digits = random.getrandbits(120).to_bytes(15, "little").hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-8{digits[15:18]}-{digits[18:]}"
