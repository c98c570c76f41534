"""AVES and BirdAVES: waveform transformers, quantized layer by layer."""
