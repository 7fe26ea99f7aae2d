"""Ways to score rows by their outlyingness, one a file."""
