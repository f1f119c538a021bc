"""Camera models, transforms, registration and clouds."""
