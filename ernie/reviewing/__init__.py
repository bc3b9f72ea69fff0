"""`ernie review`: a page on which a person labels and corrects documents, while a model learns from them."""
