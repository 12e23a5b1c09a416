"""What a model is, how it is named and loaded, and how it is tuned on split ratings."""
