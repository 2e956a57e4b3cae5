"""Models, and what they give when they meet data: objectives, fits, posteriors, predictions."""
