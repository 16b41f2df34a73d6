"""The codeblock survey: what is code, and who refers to what."""
