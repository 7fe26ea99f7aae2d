"""How a torch module is read: its batches and arguments, its blocks, its pooling and its head."""
