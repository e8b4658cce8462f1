"""A model and its quality as HTML: one offline file, or a drawing in a notebook."""
