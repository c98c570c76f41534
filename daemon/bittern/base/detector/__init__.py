"""Linear detectors, trained on what people have heard."""
