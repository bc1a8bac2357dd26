"""Replaces the words of a name, one by one, under a key that is never saved.

Controllers build names from names, as in `data-web-0`. That stays true because a word is replaced in the same way
wherever it stands. A replacement has the word's length and its pattern of letters and digits, so a valid name stays
valid. It comes from a permutation, so two words never become one, and nothing has to be remembered.
"""

import re
import secrets
from collections.abc import Set
from contextlib import suppress
from functools import lru_cache
from hashlib import shake_256
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_interface, ip_network
from string import ascii_lowercase, ascii_uppercase, digits

_ALPHABETS = {character: each for each in (ascii_lowercase, ascii_uppercase, digits) for character in each}
_ROUNDS = 8
_AMOUNT = re.compile(r"(?:[0-9]{1,11}(?:[KMGTPE]i?|[numkshd]|[mun]s|e[0-9]{1,2}\b))+")  # such as 100m, 2Gi or 1h30m
_ACCOUNT_DIGITS, _MOST_DIGITS = 12, 18  # clouds number accounts with 12 digits, and Gt and Lt compare 64-bit numbers
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_PART = re.compile(
    rf"(?<![0-9])(?P<address>(?:{_OCTET}\.){{3}}{_OCTET}|(?:(?<=ip-)|(?<=ec2-))(?:{_OCTET}-){{3}}{_OCTET})(?![0-9])"
    r"|(?P<word>[A-Za-z0-9]+)|[^\x00-\x7f]"
)
_MAY_BE_ADDRESS = re.compile(r"[0-9a-fA-F]*[.:][0-9a-fA-F.:]*(?:/[0-9]+)?")


class Pseudonyms:
    """Replaces all words but the `kept` ones, amounts and numbers."""

    def __init__(self, kept: Set[str]) -> None:
        self._kept, self._key = kept, secrets.token_bytes(32)
        self._shift = 10 ** (_ACCOUNT_DIGITS - 2) + secrets.randbelow(10**_ACCOUNT_DIGITS)
        self._word = lru_cache(maxsize=1 << 16)(self._new_word)

    def text(self, text: str) -> str:
        if _MAY_BE_ADDRESS.fullmatch(text):
            with suppress(ValueError):
                return self._address_or_network(text)
        return _PART.sub(self._part, text)

    def _part(self, found: re.Match[str]) -> str:
        if found["word"]:
            return self._word(found[0])
        if not found["address"]:
            return "x"
        address = str(self._address(ip_address(found[0].replace("-", "."))))
        return address if "." in found[0] else address.replace(".", "-")

    def _new_word(self, word: str) -> str:
        if word.isdecimal() and len(word) <= _MOST_DIGITS:  # the order of numbers is kept
            return word if int(word) < 10 ** (_ACCOUNT_DIGITS - 1) else str(int(word) + self._shift).zfill(len(word))
        if self._is_kept(word):
            return word
        while self._is_kept(word := self._permuted(word)):
            pass
        return word

    def _is_kept(self, word: str) -> bool:
        return word in self._kept or bool(_AMOUNT.fullmatch(word))

    def _permuted(self, word: str) -> str:
        """A Feistel network: in each round, a hash of one half shifts the other half's characters."""
        left, right = word[: len(word) // 2], word[len(word) // 2 :]
        for number in range(_ROUNDS):
            shifts = self._hash(f"{number} {len(word)} {right}".encode(), len(left))
            left, right = right, "".join(map(_shifted, left, shifts))
        return left + right

    def _address_or_network(self, text: str) -> str:
        if "/" not in text:
            return str(self._address(ip_address(text)))
        interface = ip_interface(text)
        return str(ip_network((self._address(interface.ip), interface.network.prefixlen), strict=False))

    def _address(self, address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
        """Addresses that share a prefix still do. The first byte stays, as it tells what kind of address it is."""
        if address.is_unspecified or address.is_loopback:
            return address
        packed = address.packed
        rest = (packed[index] ^ self._hash(b"@" + packed[:index], 1)[0] for index in range(1, len(packed)))
        return ip_address(bytes((packed[0], *rest)))

    def _hash(self, data: bytes, length: int) -> bytes:
        return shake_256(self._key + data).digest(length)


def _shifted(character: str, shift: int) -> str:
    alphabet = _ALPHABETS[character]
    return alphabet[(alphabet.index(character) + shift) % len(alphabet)]
