"""Loads clrlens into gdb: source this file."""


# gdb runs this file in the user's own namespace, so it leaves no names behind.
def _load_clrlens() -> None:
    import os
    import sys

    # Not __file__, which names the user's script if that sources this one.
    folder = os.path.dirname(os.path.realpath(sys._getframe().f_code.co_filename))
    sys.path.insert(0, folder)
    try:
        import clrlens_gdb
    finally:
        sys.path.remove(folder)
    clrlens_gdb.register()


_load_clrlens()
del _load_clrlens
