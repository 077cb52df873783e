"""Calls that come while the loader is at work."""

import re


def test_a_constructor_may_call_on_several_threads(shop):
    first = shop.module("clients/constructor.c", "-DSTART_WORKERS", *shop.tenon)
    second = shop.module("clients/constructor.c", *shop.tenon)
    done = shop.preloaded(shop.build("clients/loader.c"), first, second, TENON_NUM_THREADS="4")
    assert re.search(r"dgemm .* threads=4", done.stderr)
