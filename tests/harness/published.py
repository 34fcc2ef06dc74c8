"""Stacks as an app that carries its own runtime, as scripts/publish-apps builds it."""

import shutil

from harness import paths
from harness.scenes import Scenes

FOLDERS = ["self-contained", "trimmed", "composite"]
BUNDLES = ["single-file", "compressed", "composite-single-file"]
FORMS = FOLDERS + BUNDLES
TRIMMED = ["trimmed", "composite", "composite-single-file"]


class PublishedScenes(Scenes):
    """Runs from a copy in `home`, which the test may move away."""

    def __init__(self, version, folder, form):
        self.home = shutil.copytree(paths.existing(paths.DEBUGGEES / "published" / version / form), folder / "my äpp")
        # The relays need parts of the framework that are trimmed away.
        relays = {"STACKS_RELAYS": ""} if form in TRIMMED else {}
        super().__init__(version, folder, self.home / "Stacks", **relays)

    def command(self, app):
        return [app]
