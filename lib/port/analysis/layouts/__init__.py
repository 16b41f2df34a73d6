"""Layout inference: what data holds, learnt from the instructions that read it."""
