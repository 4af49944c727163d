"""Pretrained text encoders and language models, and the embedding cache."""
