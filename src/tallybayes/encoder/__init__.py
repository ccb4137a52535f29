"""Sentence encoders: ONNX models that turn texts into vectors.

`find_encoder` describes an encoder for a model file, and `embed` runs the encoder so described. The libraries
of the `encoder` extra are imported only when one of the two is called.
"""

from tallybayes.encoder.embedding import embed
from tallybayes.encoder.locate import find_encoder
from tallybayes.encoder.spec import EncoderSpec

__all__ = ["EncoderSpec", "embed", "find_encoder"]
