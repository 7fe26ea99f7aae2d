"""Any torch module under any prior over its weights."""
