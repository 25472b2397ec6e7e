"""The product's settings, on a home that is thrown away."""
