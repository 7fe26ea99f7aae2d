"""Users' rows, from files as people save them and from memory, read one way."""
