"""The inputs, truths and longer controls that the modules in `checks` draw on."""
