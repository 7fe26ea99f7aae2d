"""What users bring. Files, frames and lists come in, and typed inputs go out."""
