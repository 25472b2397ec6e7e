"""Tokens are shown once and stored only as digests."""

import hashlib
import secrets


def new_secret(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    # A fast hash is enough: with 256 random bits there is nothing to guess.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
