"""The forms that reasoning takes on the wire, shared by history repairs, reply repairs and memory."""

from typing import Any

Json = dict[str, Any]
