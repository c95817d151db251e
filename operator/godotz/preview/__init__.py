"""`omc plan`: what applying some files would do in every backend. It only reads."""
