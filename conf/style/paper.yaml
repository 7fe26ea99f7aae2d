# The text width of a page, in inches, and the size of the type, in points.
width: 6.75
font_size: 7
