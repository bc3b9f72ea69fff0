"""Looks at data before any training time is spent. Needs no Paddle."""
