"""Compresses the request's body with xz: plain CPU work, of which any amount can wait."""

import lzma

from flask import request


def main() -> bytes:
    return lzma.compress(request.get_data())
