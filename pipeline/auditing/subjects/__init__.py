"""What an audit does differently for each kind of input."""
