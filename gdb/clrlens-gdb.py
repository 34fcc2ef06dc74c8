# Loads clrlens into gdb: source this file.

# A gdb without Python takes the file for commands, and stops at the first, whose name it shows.
clrlens_needs_a_gdb_that_has_Python = None
del clrlens_needs_a_gdb_that_has_Python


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
    in_use = os.path.dirname(clrlens_gdb.__file__)
    if in_use != folder:
        sys.stderr.write(
            f"warning: another installation of clrlens was loaded first, and stays in use: {in_use}."
            " If your init file loads it, 'clrlens init gdb --install' changes that\n"
        )
        return
    if packages not in sys.path:
        sys.path.insert(0, packages)
    clrlens_gdb.register()


_load_clrlens()
del _load_clrlens
