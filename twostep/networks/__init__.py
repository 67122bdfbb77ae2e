"""Network definitions and the files that hold them.

Every detector description is lowered to one small graph of plain operations (`graph`). That graph is
run by torch (`torch_network`) or written as ONNX (`onnx_writer`), so reading a model needs no torch.
"""
