"""Ways to turn inputs into what scorers take."""
