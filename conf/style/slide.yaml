width: 13
font_size: 13
