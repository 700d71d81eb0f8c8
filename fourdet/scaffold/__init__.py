"""The code behind ``fourdet init``, which inspects recordings and writes a config for them."""
