"""Processes and dumps that several tests share."""

import contextlib
import functools
import shutil

from harness.debuggee import Debuggee


def on_demand(tmp_path_factory, make):
    """For a fixture to yield from. Gives a function that calls make(folder, *arguments) once for any arguments.

    At the end the processes that it gave are closed, and the folders removed, since dumps are large.
    """
    with contextlib.ExitStack() as cleanup:

        @functools.cache
        def get(*arguments):
            folder = tmp_path_factory.mktemp("shared")
            cleanup.callback(shutil.rmtree, folder)
            made = make(folder, *arguments)
            if isinstance(made, Debuggee):
                cleanup.callback(made.close)
            return made

        yield get
