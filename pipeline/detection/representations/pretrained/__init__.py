"""Pictures and texts, read through an encoder that is given by its name."""
