"""The text of one file, such as a PDF, a scan, a Word document or a message."""
