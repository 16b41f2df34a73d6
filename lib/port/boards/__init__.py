"""What each board knows: file layouts, memory maps, ciphers and graphics."""
