"""Loads clrlens into gdb: source this file."""


# gdb runs this file in the user's own namespace, so it leaves no names behind.
def _load_clrlens() -> None:
    import os
    import sys

    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path.insert(0, folder)
    try:
        import clrlens_gdb
    finally:
        sys.path.remove(folder)
    clrlens_gdb.register()


_load_clrlens()
del _load_clrlens
