"""Models as static graphs, for Paddle Inference and ONNX Runtime. Running an ONNX export needs no Paddle."""
