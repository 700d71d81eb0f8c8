"""The code behind ``fourdet reproduce``, which measures tables of results over several seeds."""
