"""Sentence encoders: ONNX models that turn texts into vectors.

`locate.find_encoder` describes an encoder for a model file, as a `spec.EncoderSpec`, and `embedding.embed`
runs the encoder so described. The libraries of the `encoder` extra are imported only when one is called.
"""
