"""Loads clrlens into gdb: source this file."""


# gdb runs this file in the user's own namespace, so it leaves no names behind.
def _load_clrlens() -> None:
    import os
    import sys

    # Not __file__, which names the user's script if that sources this one.
    folder = os.path.dirname(os.path.realpath(sys._getframe().f_code.co_filename))
    packages = os.path.join(folder, "python")
    # The C module is taken from the package's folder, since importing the package would slow gdb's start.
    ours = [os.path.join(packages, "clrlens"), folder]
    sys.path[:0] = ours
    try:
        import clrlens_gdb
    finally:
        for each in ours:
            sys.path.remove(each)
    if packages not in sys.path:
        sys.path.insert(0, packages)
    clrlens_gdb.register()


_load_clrlens()
del _load_clrlens
