from .hook import attach, detach, settings_of, shortcuts_wanted
from .internals import Client, is_client

__all__ = ["Client", "attach", "detach", "is_client", "settings_of", "shortcuts_wanted"]
