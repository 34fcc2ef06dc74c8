"""The C module of ext/python. It is private to clrlens."""

def create_session(adapter: object) -> object: ...
def execute(session: object, line: str) -> str:
    """Run a command. Return why it failed, or an empty string."""

def complete(line: str) -> list[str]: ...
def commands() -> list[tuple[str, str, str]]:
    """Return each spelling to register, with its command's name and help."""

def update_symbols(session: object, libraries: int, has_lost_files: bool) -> bool:
    """See ext/stop_events.h."""

def passes_signals(session: object) -> bool: ...
def should_pass_signal(session: object) -> bool: ...
