"""Better labels for less work: which ones to doubt, and which rows to label next."""
