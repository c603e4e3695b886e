"""One module for each kind of vision tower: its settings and tensors, as llama.cpp's mtmd expects them."""
