"""From a user's files to one scan."""
