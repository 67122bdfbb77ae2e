"""What runs a network: OpenVINO on the CPU, torch on CUDA."""
