"""The one prediction loop, and what runs it. Importing this needs no Paddle."""
