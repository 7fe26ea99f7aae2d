"""Users' tables: the role and the type of each column."""
