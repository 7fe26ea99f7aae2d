"""What users bring. Files, frames and lists come in, and typed inputs go out.

A table is opened as a `RowSource` (`tables/readers`), which gives its cells as they are stored. For training rows,
`tables/columns.py` gives each column its role, and the result is a `Schema`. Any source is then read by that schema
into frames of floats and labels. `user_data` does all of this for an audit.

A picture or a text is an `Item`, which is opened only when an encoder asks for its content. `handed_items` makes them
from a path or from a program's objects.

Beneath both lie `folders`, `compression` and `text_file`.
"""
