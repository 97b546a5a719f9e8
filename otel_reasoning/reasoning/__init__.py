"""The forms that reasoning takes on the wire: tags, blocks and details."""
