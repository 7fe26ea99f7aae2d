# One of two columns. Rows of panels wrap to fit.
width: 3.25
font_size: 7
