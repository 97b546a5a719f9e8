"""Sizes past which a reply passes through unrepaired, so that no provider can make us hold unbounded state."""

MAX_CHOICES = 1024
"""Choice indexes run below this."""
MAX_ITEMS = 16_384
"""Tool calls, or reasoning details, in one streamed choice."""
MAX_LIST_FIELDS = 64
"""Other list fields of a delta whose items are numbered."""
MAX_LEADING_SPACE = 65_536
"""Characters of white space that are held while waiting for a think tag."""
MAX_LEAD_OF_COPY = 131_072
"""Bytes by which one copy of the reasoning may lead the other and still be recognised."""
MAX_ARGUMENTS = 16_777_216
"""Characters of arguments in one streamed choice. They are kept, so that a repeat can be recognised."""
MAX_HELD_MARKUP = 1_048_576
"""Characters of call markup that are held while waiting to see whether it ends the reply."""
